package manifest

// ProgramSource runs a command that writes JSON Lines or Arrow IPC.
type ProgramSource struct {
	Command   []string          `yaml:"command" required:"true" doc:"The program and its arguments. No shell reads them."`
	Env       map[string]string `yaml:"env" doc:"Variables to add to its environment."`
	Settings  map[string]any    `yaml:"settings" doc:"Values that it receives on standard input."`
	Resources []*CustomResource `yaml:"resources" doc:"Hints for what it writes."`
}

// CustomSource calls a Python function in sources/, or a registered Go function.
type CustomSource struct {
	Python    string            `yaml:"python" doc:"The interpreter. Default: the project's .venv, else python3."`
	Resources []*CustomResource `yaml:"resources" doc:"Hints, laid over those that the code states."`
	// Arguments are all other keys.
	Arguments map[string]any `yaml:",inline"`
}

// CustomResource holds the hints for one resource of a program or a function.
type CustomResource struct {
	Pos   Pos    `yaml:"-"`
	Name  string `yaml:"name" short:"true" key:"true" required:"true" doc:"The resource's name, and its table's."`
	Hints `yaml:",inline"`
}
