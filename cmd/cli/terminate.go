package cli

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"
)

// terminationGrace is how long a command has to finish its commit and clean up after SIGTERM.
const terminationGrace = 10 * time.Second

// exitAfterSIGTERM ends the process if SIGTERM alone has not, whatever the command is waiting for.
// That is as safe as a kill: the next run finishes or forgets the load.
func exitAfterSIGTERM() {
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	stdin := int(os.Stdin.Fd())
	terminal, _ := term.GetState(stdin) // a prompt changes it
	go func() {
		<-terminated
		signal.Stop(terminated) // a second one ends the process at once
		time.Sleep(terminationGrace)
		// Writing may block too, when nothing reads the output.
		time.AfterFunc(time.Second, func() { os.Exit(ExitInterrupted) })
		if terminal != nil {
			_ = term.Restore(stdin, terminal)
		}
		_, _ = fmt.Fprintf(os.Stderr, "error: interrupted, and still busy after %s\n", terminationGrace)
		os.Exit(ExitInterrupted)
	}()
}
