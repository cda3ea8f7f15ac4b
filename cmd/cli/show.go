package cli

import (
	"os"
	"os/exec"
	"runtime"

	"github.com/urfave/cli/v3"

	"silt/internal/dashboard"
)

func showVerb(example string) verb {
	return verb{
		name: "show", usage: "serve the dashboard on this machine, until Ctrl-C", example: example,
		flags: []cli.Flag{
			&cli.IntFlag{Name: "port", Usage: "listen on port `N` (default: any free one)"},
			&cli.BoolFlag{Name: "no-browser", Usage: "only print the address"},
		},
		run: show,
	}
}

func show(c *call) error {
	server, err := dashboard.Listen(c.project, c.flags.Int("port"))
	if err != nil {
		return err
	}
	url := server.URL(c.name, c.flags.String("destination"))
	if err := c.result(map[string]string{"url": url}, func() { c.printf("%s\n", url) }); err != nil {
		return err
	}
	c.notef("Serving the dashboard at that address. Press Ctrl-C to stop.")
	if !c.flags.Bool("no-browser") && isTerminal(c.app.Stdout) {
		openBrowser(url)
	}
	return server.Serve(c.ctx)
}

// openBrowser may fail in silence, since the address has been printed.
func openBrowser(url string) {
	opener := "open"
	if runtime.GOOS != "darwin" {
		if os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "" {
			return // or a text browser would take over the terminal
		}
		opener = "xdg-open"
	}
	go func() { _ = exec.Command(opener, url).Run() }()
}
