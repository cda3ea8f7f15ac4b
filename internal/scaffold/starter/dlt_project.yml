# A silt project. Run it with `silt project run`, and look at it with `silt project show`.
# Secrets belong in .dlt/secrets.toml or the environment, not here.

sources:
  shop_files:
    type: filesystem # or rest_api, sql_database, program
    bucket_url: _data # a folder, or s3://bucket/prefix
    resources:
      - name: orders # fills the table orders; the list in each row fills orders__items
        file_glob: "orders*.jsonl"
        only_new_files: true
        write_disposition: merge # a row replaces the stored one with its key
        primary_key: id

destinations:
  warehouse:
    type: duckdb # in _storage/; or delta, filesystem, postgres

datasets:
  shop_data:
    destination: [warehouse]
  reports:
    destination: [warehouse]

pipelines:
  shop:
    source: shop_files
    destination: warehouse
    dataset_name: shop_data

caches:
  shop_cache:
    inputs:
      - dataset: shop_data
    outputs:
      - dataset: reports
        tables:
          sales_by_product: sales_by_product # the step: the table that it fills

transformations:
  shop_reports: # its steps are the files in transformations/shop_reports/
    cache: shop_cache
