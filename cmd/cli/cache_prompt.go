package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/peterh/liner"

	"silt/runner"
)

const listTables = "SELECT table_schema AS schema, table_name AS name FROM information_schema.tables " +
	"WHERE table_catalog = current_database() AND table_name <> '_silt_stage' ORDER BY ALL;"

// cacheShow is a SQL prompt. Without a terminal it runs the statements on
// standard input, and stops at the first that fails.
func cacheShow(c *call, shell *runner.CacheShell) error {
	if !isTerminal(c.stdin) || !isTerminal(c.stdout) {
		in := bufio.NewReader(c.stdin)
		return eachStatement(func(bool) (string, error) { return in.ReadString('\n') }, func(statement string) error {
			return c.runStatement(c.ctx, shell, statement)
		})
	}
	prompt := liner.NewLiner()
	defer func() { _ = prompt.Close() }()
	prompt.SetCtrlCAborts(true)
	if file, err := os.Open(shell.History); err == nil {
		_, _ = prompt.ReadHistory(file)
		_ = file.Close()
	}
	c.printf("Cache %s. Read new.TABLE, input.TABLE or a step. End a statement with ; and leave with Ctrl-D.\n", c.name)
	return eachStatement(func(continued bool) (string, error) {
		label := "sql> "
		if continued {
			label = "...> "
		}
		line, err := prompt.Prompt(label)
		return line + "\n", err
	}, func(statement string) error {
		prompt.AppendHistory(c.project.Redact(strings.ReplaceAll(statement, "\n", " ")))
		if file, err := os.OpenFile(shell.History, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err == nil {
			_, _ = prompt.WriteHistory(file)
			_ = file.Close()
		}
		// Ctrl-C ends the statement, not the prompt.
		ctx, stop := signal.NotifyContext(context.WithoutCancel(c.ctx), os.Interrupt)
		defer stop()
		if err := c.runStatement(ctx, shell, statement); err != nil {
			c.notef("%s", strings.TrimSpace(c.project.Redact(err.Error())+"\n"+runner.Hint(err)))
		}
		return nil
	})
}

// eachStatement gathers lines until one ends in a semicolon.
func eachStatement(readLine func(continued bool) (string, error), run func(statement string) error) error {
	for text := ""; ; {
		line, err := readLine(text != "")
		atEnd := errors.Is(err, io.EOF)
		if errors.Is(err, liner.ErrPromptAborted) {
			text = ""
			continue
		} else if err != nil && !atEnd {
			return err
		}
		text = strings.TrimLeft(text+line, " \t\r\n")
		statement := strings.TrimSpace(text)
		switch statement {
		case ".quit", ".exit", `\q`:
			return nil
		case ".tables":
			statement = listTables
		}
		if statement != "" && (atEnd || strings.HasSuffix(statement, ";")) {
			if err := run(statement); err != nil {
				return err
			}
			text = ""
		}
		if atEnd {
			return nil
		}
	}
}

func (c *call) runStatement(ctx context.Context, shell *runner.CacheShell, statement string) error {
	rows, err := shell.Query(ctx, statement)
	if err != nil {
		return err
	}
	return c.printRows(rows)
}
