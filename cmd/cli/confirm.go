package cli

import (
	"bufio"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v3"
)

func yesFlag() cli.Flag {
	return &cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "do not ask before deleting"}
}

// confirm lists what is about to be deleted and asks, unless --yes was given.
func (c *call) confirm(question string, items []string) error {
	if c.flags.Bool("yes") {
		return nil
	}
	c.notef("This deletes:")
	for _, item := range items {
		c.notef("  %s", item)
	}
	_, _ = fmt.Fprintf(c.stderr, "%s [y/N] ", escape(question))
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(c.stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	var answer string
	var unanswered <-chan time.Time
	if !isTerminal(c.stdin) { // a scheduler's pipe may stay open for ever
		unanswered = time.After(3 * time.Second)
	}
	select {
	case <-unanswered:
	case answer = <-answers:
	case <-c.ctx.Done():
	}
	if !isTerminal(c.stdin) || c.ctx.Err() != nil {
		c.notef("")
	}
	switch {
	case answer == "y" || answer == "yes":
		return nil
	case answer == "" && !isTerminal(c.stdin):
		return usagef("Pass --yes to delete without being asked.", "nothing was deleted: there is no one to ask")
	}
	return errors.New("nothing was deleted")
}
