# GitHub events: from files to a Delta lake, through a local cache, to CSV.

sources:
  events:
    type: filesystem
    bucket_url: _data
    resources:
      - name: events
        file_glob: "*.json.gz"
        only_new_files: true # otherwise every file loads on every run, as in dlt

destinations:
  delta_lake: {type: delta, bucket_url: _storage/events_lake}
  csv_results: {type: filesystem, bucket_url: _storage/csv_results, loader_file_format: csv}

datasets:
  github_events_dataset: {destination: [delta_lake]}
  csv_results_dataset: {destination: [csv_results]}

pipelines:
  events_to_lake: {source: events, destination: delta_lake, dataset_name: github_events_dataset}

caches:
  github_events_cache:
    inputs:
      - dataset: github_events_dataset
        tables: {events: events} # name in the dataset: name in the cache
    outputs:
      - dataset: csv_results_dataset
        tables:
          events: events # name of the step: name in the dataset
          events_aggregated:
            write_disposition: merge
            primary_key: [type, day]
            fold: {events: sum, last_seen: max} # adds each run's counts to the stored ones

transformations:
  github_events_transformations: {engine: arrow, cache: github_events_cache}

profiles:
  staging:
    destinations:
      delta_lake: {bucket_url: "s3://{env.LAKE_BUCKET}/{current_profile}/events_lake"}
      csv_results: {bucket_url: "s3://{env.LAKE_BUCKET}/{current_profile}/csv_results"}
  prod: {extends: staging, runtime: {log_level: WARNING}}
