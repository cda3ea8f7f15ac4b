package runner_test

import (
	"os"
	"path/filepath"
	"testing"

	"silt/internal/testenv"
	"silt/runner"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A confined query shuts out files, yet must still reach the ones that its tables were fetched to.
func TestConfinedQueryReadsRemoteDatasets(t *testing.T) {
	for name, settings := range map[string]func(*testing.T) []string{
		"postgres": func(t *testing.T) []string {
			return []string{"DESTINATION__WAREHOUSE__TYPE=postgres", "DESTINATION__WAREHOUSE__CREDENTIALS=" + testenv.Postgres(t)}
		},
		"s3": func(t *testing.T) []string {
			s3, prefix := testenv.MinIO(t), "DESTINATION__WAREHOUSE__"
			return []string{
				prefix + "TYPE=delta", prefix + "BUCKET_URL=" + s3.URL, prefix + "CREDENTIALS__ENDPOINT_URL=" + s3.Credentials.EndpointURL,
				prefix + "CREDENTIALS__AWS_ACCESS_KEY_ID=" + s3.Credentials.AWSAccessKeyID.Reveal(),
				prefix + "CREDENTIALS__AWS_SECRET_ACCESS_KEY=" + s3.Credentials.AWSSecretAccessKey.Reveal(),
			}
		},
		"symlink": func(*testing.T) []string {
			return []string{"DESTINATION__WAREHOUSE__TYPE=delta", "DESTINATION__WAREHOUSE__BUCKET_URL=lake"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			dir := filepath.Join(t.TempDir(), "link")
			must(t, os.Symlink(t.TempDir(), dir))
			_, err := runner.Init(dir, "", "")
			must(t, err)
			project, err := runner.Open(dir, runner.WithEnviron(settings(t)))
			must(t, err)
			_, err = project.Run(t.Context(), runner.RunOptions{})
			must(t, err)
			d, err := project.Dataset(t.Context(), "shop_data")
			must(t, err)
			defer func() { must(t, d.Close()) }()
			loads, err := d.Loads(t.Context(), 10)
			must(t, err)
			revisions, err := d.Revisions(t.Context())
			must(t, err)
			rows, err := d.QueryConfined(t.Context(), "SELECT sum(quantity)::INT FROM orders__items", 1)
			must(t, err)
			defer func() { must(t, rows.Close()) }()
			var quantity int
			for rows.Next() {
				must(t, rows.Scan(&quantity))
			}
			must(t, rows.Err())
			if quantity != 10 || len(loads) != 1 || loads[0].Rows != 4 || len(revisions) != 1 {
				t.Errorf("quantity %d, loads %v, revisions %v", quantity, loads, revisions)
			}
		})
	}
}
