// Silt runs the data project that dlt_project.yml declares.
package main

import "silt/cmd/cli"

func main() { cli.Main() }
