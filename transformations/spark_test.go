package transformations_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"silt/internal/testenv"
	"silt/transformations"
)

func freeAddress(t *testing.T) (address, port string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return listener.Addr().String(), port
}

func waitFor(t *testing.T, what string, ready func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !ready(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// sparkCluster is a Spark Connect server with two executors, each a process of its own.
type sparkCluster struct{ settings, api string }

func startSpark(t *testing.T) sparkCluster {
	if os.Getenv("SILT_TEST_CLUSTER") != "1" {
		t.Skip("run by `make test-cluster`")
	}
	prefix := filepath.Dir(filepath.Dir(testenv.Tool(t, "spark-submit")))
	homes, _ := filepath.Glob(filepath.Join(prefix, "lib", "python3*", "site-packages", "pyspark"))
	if len(homes) == 0 {
		t.Fatalf("%s has no pyspark", prefix)
	}
	// Workers write below Spark's home, so the test gets one of its own.
	home := t.TempDir()
	for _, name := range []string{"bin", "jars"} {
		if err := os.Symlink(filepath.Join(homes[0], name), filepath.Join(home, name)); err != nil {
			t.Fatal(err)
		}
	}
	address, port := freeAddress(t)
	ui, uiPort := freeAddress(t)
	args := []string{"--master", "local-cluster[2,1,768]", "--class", "org.apache.spark.sql.connect.service.SparkConnectServer"}
	for _, conf := range []string{
		"spark.connect.grpc.binding.address=127.0.0.1", "spark.connect.grpc.binding.port=" + port, "spark.ui.port=" + uiPort, "spark.master.rest.enabled=false",
		"spark.driver.host=127.0.0.1", "spark.executor.memory=768m", "spark.sql.shuffle.partitions=2", "spark.sql.catalogImplementation=in-memory",
	} {
		args = append(args, "--conf", conf)
	}
	cmd := exec.Command(filepath.Join(homes[0], "bin", "spark-submit"), args...)
	cmd.Dir, cmd.SysProcAttr = home, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(testenv.Environ(), "SPARK_HOME="+home, "SPARK_SCALA_VERSION=2.13", "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_HOSTNAME=127.0.0.1",
		"SPARK_LOCAL_DIRS="+home, "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC", "JAVA_HOME="+filepath.Join(prefix, "lib", "jvm"))
	log, err := os.Create(filepath.Join(home, "log"))
	if err == nil {
		cmd.Stdout, cmd.Stderr = log, log
		err = errors.Join(cmd.Start(), log.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	c := sparkCluster{settings: "engine: spark, remote: 'sc://" + address + "'"}
	waitFor(t, "Spark Connect", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	c.api = "http://" + ui + "/api/v1/applications"
	waitFor(t, "Spark's status", func() bool { return len(c.get("")) > 0 })
	c.api += fmt.Sprint("/", c.get("")[0]["id"])
	waitFor(t, "two executors beside the driver", func() bool { return len(c.get("/executors")) == 3 })
	return c
}

func (c sparkCluster) get(path string) (items []map[string]any) {
	if response, err := http.Get(c.api + path); err == nil {
		_ = json.NewDecoder(response.Body).Decode(&items)
		_ = response.Body.Close()
	}
	return items
}

func events(load int) string {
	return fmt.Sprintf(`SELECT %[1]d * 1000 + i AS id, ['PushEvent', 'ForkEvent', 'it''s'][i %% 3 + 1] AS type, '{"n": 1}'::JSON AS doc, 1.25 AS price,
		TIMESTAMPTZ '2024-01-01 00:00:00.123456Z' + INTERVAL (%[1]d * 500 + i) MINUTE AS created_at FROM range(1000) AS t(i)`, load)
}

func TestClusterSpark(t *testing.T) {
	cluster := startSpark(t)
	on := func(t *testing.T, outputs string, steps ...string) *project {
		p := newProject(t, outputs, steps...)
		p.input, p.output, p.settings = "{type: delta, bucket_url: 'DIR {x,y} [1]'}", onDelta, cluster.settings
		return p
	}

	t.Run("gives the tables of a local run", func(t *testing.T) {
		aggregation, err := os.ReadFile("../example_package/transformations/github_events_transformations/events_aggregated.sql")
		if err != nil {
			t.Fatal(err)
		}
		var projects []*project
		for _, settings := range []string{cluster.settings, ""} {
			p := on(t, "{events: events, total: total, events_aggregated: {write_disposition: merge, primary_key: [type, day], fold: {events: sum, last_seen: max}}}",
				"events_aggregated.sql", string(aggregation), "total.sql", "SELECT count(*) AS n FROM input.events e",
				"events.sql", "SELECT events.id, type, price, created_at FROM new.events WHERE type <> 'new.events'")
			p.settings = settings
			for load := range 3 {
				p.load("events", events(load))
				t.Logf("%q, load %d: %.2f s", settings, load, p.run().Seconds)
			}
			projects = append(projects, p)
		}
		for _, table := range []string{"events", "total", "events_aggregated"} {
			query := "SELECT * EXCLUDE (_dlt_id, _dlt_load_id) FROM out." + table
			projects[0].want(query, projects[1].query(query))
			query = "SELECT column_name, column_type FROM (DESCRIBE out." + table + ")"
			projects[0].want(query, projects[1].query(query))
		}
		p := projects[0]
		p.want("SELECT count(DISTINCT _dlt_id), (SELECT sum(events) FROM out.events_aggregated), (SELECT count(*) FROM out.processed_load_ids) FROM out.events", "3000,3000,3")
		p.verified()
		if _, err := os.Stat(filepath.Join(p.root, "b", "_silt_staging")); err == nil {
			t.Error("staged files are left")
		}
		for _, executor := range cluster.get("/executors") {
			if executor["id"] != "driver" && executor["completedTasks"] == 0.0 {
				t.Errorf("executor %v did no work", executor["id"])
			}
		}
	})

	t.Run("child tables, Spark's own dialect, checks and other outputs", func(t *testing.T) {
		p := on(t, "{o: o, parts: {write_disposition: append, checks: [{not_null: part}]}}",
			"o.sql", "SELECT id, array(`tag`, \"x\") AS tags, NULL AS nothing FROM new.orders o JOIN new.orders__tags ON orders__tags._dlt_parent_id = o._dlt_id",
			"parts.sql", "SELECT id, part FROM new.orders LATERAL VIEW explode(array(1, 2)) AS part")
		p.input, p.output = onParquet, onDuckDB
		for _, id := range []string{"1", "2"} {
			p.load("orders", "SELECT "+id+" AS id, 'r"+id+"' AS _dlt_id", "orders__tags", "SELECT 't"+id+"' AS tag, 'r"+id+"' AS _dlt_parent_id")
			p.run()
		}
		p.want("SELECT id, tags, part FROM out.o JOIN out.parts USING (id)", `1,["t1","x"],1 1,["t1","x"],2 2,["t2","x"],1 2,["t2","x"],2`)
	})

	t.Run("refusals", func(t *testing.T) {
		for text, want := range map[string]string{
			"SELECT collect_list(id) AS ids FROM new.events": "aggregate collect_list()",
			"SELECT id,\n  nope FROM new.events":             "o.sql:2:3: [UNRESOLVED_COLUMN",
			"SELECT INTERVAL 1 DAY AS span FROM new.events":  "column span is of type interval",
			"SELECT CAST(type AS INT) AS n FROM new.events":  "CAST_INVALID_INPUT",
		} {
			p := on(t, "{o: o}", "o.sql", text)
			p.load("events", events(0))
			p.fails(want)
		}
	})

	t.Run("a missing file is noticed", func(t *testing.T) {
		p := on(t, "{o: o}", "o.sql", "SELECT id FROM new.events")
		p.input = onDelta
		p.load("events", events(0))
		p.load("events", events(1))
		files, _ := filepath.Glob(filepath.Join(p.root, "a", "raw", "events", "*.parquet"))
		p.must(os.Remove(files[0]))
		p.fails("have 2000 rows, but Spark finds 1000")
	})

	t.Run("cancelling interrupts the job", func(t *testing.T) {
		p := on(t, "{o: o}", "o.sql", "SELECT max(sha2(string(id), 512)) AS slow FROM range(0, 1000000000000, 1, 7)")
		p.load("events", events(0))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		transformation, ended := p.open(0), make(chan error)
		go func() {
			_, err := transformation.Run(ctx, transformations.Options{})
			ended <- err
		}()
		running := func() bool { return strings.Contains(fmt.Sprint(cluster.get("/jobs?status=running")), "numTasks:7") }
		waitFor(t, "the job to start", running)
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		waitFor(t, "the job to stop", func() bool { return !running() })
		p.want("SELECT count(*) FROM out._dlt_loads", "0")
	})
}

func TestSparkRefusesBeforeItConnects(t *testing.T) {
	address, _ := freeAddress(t)
	p := newProject(t, "{o: o}", "o.sql", "SELECT * FROM new.events")
	p.settings = "engine: spark, remote: 'sc://" + address + "'"
	p.load("events", "SELECT 1 AS id")
	p.fails("input raw is in a database")
	p.input = onParquet
	p.load("events", "SELECT 1 AS id, TIME '12:00:00' AS noon")
	p.fails("column events.noon is of type time")
	p.tables = "{events: {columns: id}}"
	p.fails("the Spark server at "+address, "connection refused")
	p.step("x.py", "")
	p.fails("Spark cannot run step x")
}
