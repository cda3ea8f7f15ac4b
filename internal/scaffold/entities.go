// Package scaffold holds the text of new projects and entities, and adds it to manifests.
package scaffold

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"silt/manifest"
)

// Entity is a new entry of a manifest, and what comes with it.
type Entity struct {
	Section, Name string
	Body          string            // YAML
	Secrets       string            // TOML, for .dlt/secrets.toml
	Files         map[string]string // by their paths in the project
}

// In the templates, NAME is the entity's name.
type template struct{ body, secrets, file, text string }

var sources = map[string]template{
	"filesystem": {body: `type: filesystem
bucket_url: _data # a folder, or s3://bucket/prefix
resources:
  - name: NAME # the table to fill
    file_glob: "**/*.csv" # or .json, .jsonl, .parquet, .xlsx; gzip too
    only_new_files: true # false reads every file on every run
`, file: "_data/example.csv", text: "id,name\n1,first\n2,second\n"},
	"rest_api": {body: `type: rest_api
client:
  base_url: https://api.example.com/v1/
  auth: {type: bearer} # the token is in .dlt/secrets.toml; remove this line for an open API
resource_defaults:
  primary_key: id
  write_disposition: merge
resources:
  - name: items
    endpoint:
      path: items
      # params: {since: "{incremental.start_value}"}
      # incremental: {cursor_path: updated_at, initial_value: "2024-01-01T00:00:00Z"}
`, secrets: "[sources.NAME.credentials]\ntoken = \"" + manifest.Placeholder + "\"\n"},
	"sql_database": {body: `type: sql_database # its credentials are in .dlt/secrets.toml
write_disposition: replace
# table_names: [orders, customers] # default: every table
# incremental: {cursor_path: updated_at} # with write_disposition: merge, reads only what changed
`, secrets: "[sources.NAME]\n# postgresql://user:password@host:5432/database, mysql://... or sqlite:///file.db\ncredentials = \"" + manifest.Placeholder + "\"\n"},
	"program": {body: `type: program
command: [sh, sources/NAME.sh] # any program that prints JSON Lines
`, file: "sources/NAME.sh", text: "# Print one JSON object a line.\necho '{\"id\": 1, \"name\": \"first\"}'\n"},
	"python": {body: "type: NAME.source # the function source in sources/NAME.py\n", file: "sources/NAME.py", text: `def source():
    """Yield rows, or lists of rows. Other keys of the manifest's entry arrive as arguments."""
    yield {"id": 1, "name": "first"}
`},
}

const bucketSecrets = `# For an s3:// bucket_url. Without these, the AWS SDK finds credentials as it usually does.
# [destination.NAME.credentials]
# aws_access_key_id = "` + manifest.Placeholder + `"
# aws_secret_access_key = "` + manifest.Placeholder + `"
`

var destinations = map[string]template{
	"duckdb": {body: "type: duckdb\n# credentials: warehouse.duckdb # default: _storage/<profile>/NAME.duckdb\n"},
	"delta":  {body: "type: delta\nbucket_url: _storage/NAME # a folder, or s3://bucket/prefix\n", secrets: bucketSecrets},
	"filesystem": {
		body:    "type: filesystem\nbucket_url: _storage/NAME # a folder, or s3://bucket/prefix\nloader_file_format: parquet # or csv, jsonl\n",
		secrets: bucketSecrets,
	},
	"postgres": {
		body:    "type: postgres # its credentials are in .dlt/secrets.toml\n",
		secrets: "[destination.NAME]\n# postgresql://user:password@host:5432/database\ncredentials = \"" + manifest.Placeholder + "\"\n",
	},
}

var plainName = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

// CheckName refuses a name that would need quoting in a manifest, a settings file or a variable.
func CheckName(name string) error {
	if !plainName.MatchString(name) {
		return fmt.Errorf("%q cannot be a name: use letters, digits, _ and -, starting with a letter", name)
	}
	return manifest.CheckName(name)
}

// Source returns a new source of a type.
func Source(name, kind string) (Entity, error) { return fromTemplate(sources, "source", name, kind) }

// Destination returns a new destination of a type.
func Destination(name, kind string) (Entity, error) {
	return fromTemplate(destinations, "destination", name, kind)
}

func fromTemplate(templates map[string]template, entity, name, kind string) (Entity, error) {
	t, ok := templates[kind]
	if !ok {
		kinds := slices.Sorted(maps.Keys(templates))
		return Entity{}, fmt.Errorf("unknown %s type %q%s; the types are %s", entity, kind, manifest.Suggest(kind, kinds), strings.Join(kinds, ", "))
	}
	fill := strings.NewReplacer("NAME", name).Replace
	e := Entity{Section: entity + "s", Name: name, Body: fill(t.body), Secrets: fill(t.secrets)}
	if t.file != "" {
		e.Files = map[string]string{fill(t.file): t.text}
	}
	return e, nil
}

// Pipeline returns a new pipeline.
func Pipeline(name, source, destination, dataset string) Entity {
	body := fmt.Sprintf("source: %s\ndestination: %s\ndataset_name: %s\n", Quote(source), Quote(destination), Quote(dataset))
	return Entity{Section: "pipelines", Name: name, Body: body}
}

// Profile returns a new profile, which may extend another.
func Profile(name, extends string) Entity {
	e := Entity{Section: "profiles", Name: name, Files: map[string]string{
		".dlt/" + name + ".secrets.toml": "# Secrets of the profile " + name + ". They come before those in secrets.toml.\n",
	}}
	if extends != "" {
		e.Body = "extends: " + Quote(extends)
	}
	return e
}
