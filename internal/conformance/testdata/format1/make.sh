#!/bin/bash
# Writes the archives in this folder: make.sh SILT POSTGRES_URL
# SILT is a binary of commit cfd0f32, and the URL names an empty database. It needs psql, pg_dump, and Python with duckdb.
# Each archive is a project that has loaded ids 1 to 4, transformed 1 to 3, and has 5 pending with its input file gone.
# On plain files that load is published but not finished.
set -euo pipefail
silt=$1 postgres=$2 here=$(cd "$(dirname "$0")" && pwd)

deliver() { echo "{\"id\": $1, \"key\": $(($1 % 2)), \"tags\": [$1]}" > "in/$1.jsonl"; }

# Keeps the next commit from ending.
block() {
	case $1 in
	duckdb) python -c "import duckdb, time; c = duckdb.connect('stored', read_only=True); time.sleep(60)" & ;;
	postgres) psql -q "$postgres" -c "SELECT pg_advisory_lock(hashtext('silt'), hashtext('ds'))" -c "\! sleep 5" > /dev/null & ;;
	*) mv stored/ds/log stored/log && touch stored/ds/log; sleep 60 & ;;
	esac
	blocker=$!
	sleep 2
}

for kind in duckdb postgres delta parquet csv; do
	rm -rf /fixture && mkdir -p /fixture/in /fixture/transformations/t && cd /fixture
	case $kind in
	duckdb) destination="type: duckdb, credentials: stored" ;;
	postgres) destination="type: postgres, credentials: '{env.LOCATION}'" ;;
	delta) destination="type: delta, bucket_url: stored" ;;
	*) destination="type: filesystem, loader_file_format: $kind, bucket_url: stored" ;;
	esac
	cat > dlt_project.yml <<-YAML
		destinations: {dst: {$destination}}
		sources:
		  src:
		    type: filesystem
		    bucket_url: in
		    file_glob: "*"
		    resources:
		      - {name: log, incremental: id}
		      - {name: last, only_new_files: true, write_disposition: merge, primary_key: key}
		pipelines: {p: {source: src, destination: dst, dataset_name: ds}}
		caches: {c: {inputs: [{dataset: ds, tables: {log: log}}], outputs: [{dataset: ds, tables: {copied: copied}}]}}
		transformations: {t: {cache: c}}
	YAML
	echo "SELECT id FROM new.log" > transformations/t/copied.sql
	export LOCATION=$postgres
	for id in 1 2 3; do deliver $id && "$silt" project run; done
	deliver 4 && "$silt" pipeline p run

	block $kind
	deliver 5
	timeout --signal KILL 2 "$silt" pipeline p run || true
	kill $blocker && wait $blocker || true
	test -f .silt/*/packages/p/*/package.json
	rm -r in/5.jsonl .silt/*/caches
	if [ -e stored/log ]; then
		rm stored/ds/log && mv stored/log stored/ds/log
	fi
	if [ $kind = delta ]; then
		# The run of id 4 is as if killed just before it wrote its file in _dlt_loads.
		rm "$(ls stored/ds/_dlt_commits/*.done | head -1)" "$(ls stored/ds/_dlt_loads/src__* | tail -1)"
	fi
	if [ $kind = postgres ]; then
		pg_dump --inserts --no-owner --schema ds "$postgres" | grep -v -e '^\\' -e '^--' -e '^SET ' > stored.sql
	fi
	tar --hard-dereference --owner 0 --group 0 -czf "$here/$kind.tar.gz" .
done
rm -rf /fixture
