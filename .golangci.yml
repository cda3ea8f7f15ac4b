version: "2"

run:
  timeout: 20m

linters:
  default: none
  enable: [bodyclose, depguard, errcheck, govet, ineffassign, nolintlint, revive, rowserrcheck, staticcheck, unused]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point down the table in docs/architecture.md.
    depguard:
      rules:
        duckdb-driver:
          files: ["$all", "!**/internal/duck/*.go"]
          deny:
            - {pkg: github.com/duckdb, desc: only internal/duck imports the driver}
        cli:
          files: ["**/cmd/**", "!$test"]
          deny:
            - {pkg: silt/cache, desc: the CLI goes through runner}
            - {pkg: silt/datasets, desc: the CLI goes through runner}
            - {pkg: silt/transformations, desc: the CLI goes through runner}
            - {pkg: silt/internal/destination, desc: the CLI goes through runner}
            - {pkg: silt/internal/duck, desc: the CLI goes through runner}
            - {pkg: silt/internal/load, desc: the CLI goes through runner}
            - {pkg: silt/internal/pipeline, desc: the CLI goes through runner}
            - {pkg: silt/internal/source, desc: the CLI goes through runner}
            - {pkg: silt/internal/store, desc: the CLI goes through runner}
        below-runner:
          files: ["$all", "!**/cmd/**", "!**/internal/dashboard/**", "!**/sourcetest/**", "!$test"]
          deny:
            - {pkg: silt/runner, desc: only the CLI and programs that embed silt import runner}
            - {pkg: silt/cmd, desc: nothing below the CLI imports it}
        cache:
          files: ["**/cache/*.go", "**/datasets/*.go", "!$test"]
          deny:
            - {pkg: silt/transformations, desc: it lies above}
        datasets:
          files: ["**/datasets/*.go", "!$test"]
          deny:
            - {pkg: silt/cache, desc: it lies above}
        storage:
          files:
            - "**/internal/{delta,destination,duck,load,merge,normalize,record,schema,store}/**"
            - "!**/desttest/**"
            - "!$test"
          deny:
            - {pkg: silt/cache, desc: it lies above}
            - {pkg: silt/datasets, desc: it lies above}
            - {pkg: silt/transformations, desc: it lies above}
            - {pkg: silt/internal/pipeline, desc: it lies above}
            - {pkg: silt/internal/source, desc: it lies above}
        manifest:
          files: ["**/manifest/*.go", "**/profiles/*.go", "**/internal/schema/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/pelletier/go-toml/v2
            - golang.org/x/text
            - go.yaml.in/yaml/v3
            - silt/internal/fault
            - silt/internal/redact
            - silt/manifest

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
