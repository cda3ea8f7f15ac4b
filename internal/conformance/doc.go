// Package conformance tests the silt program from outside, on every kind of
// destination: the recorded cases in testdata/cases, crashes, overlapping runs,
// a model of the dispositions, and dlt taking turns with silt.
//
// Datasets are read back by DuckDB, Postgres and delta-rs, never by silt.
package conformance
