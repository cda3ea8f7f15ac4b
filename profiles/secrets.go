package profiles

import (
	"encoding/base64"
	"path/filepath"
	"slices"
	"strings"

	"silt/internal/redact"
	"silt/manifest"
)

// AddSecret has text masked in all errors, logs and traces from now on.
func (c *Config) AddSecret(text string) { c.Secrets.Add(text) }

func (c *Config) noteAllSecrets() {
	for _, section := range []string{"sources", "destinations", "project", "runtime", "transformations"} {
		c.noteSecrets(c.tree.Get(section))
	}
	for _, file := range c.lookup.providers[1:] {
		c.noteSecrets(file)
	}
	// A program reads the environment itself, and may print what it finds.
	for _, variable := range c.Environ {
		name, value, _ := strings.Cut(variable, "=")
		const credible = 8 // shorter values are switches
		if manifest.LooksSecret(name) && (len(value) >= credible || strings.Contains(name, "__")) && !filepath.IsAbs(value) {
			c.AddSecret(value)
		}
	}
}

// hintKeys hold the names of columns, whatever those look like.
var hintKeys = []string{"columns", "nested_hints", "processing_steps", "incremental", "paginator"}

// noteSecrets marks and collects the secrets under n.
func (c *Config) noteSecrets(n *manifest.Node) {
	if n == nil || slices.Contains(hintKeys, n.Key) {
		return
	}
	for _, child := range n.Children {
		c.noteSecrets(child)
	}
	if password := n.Get("password").Scalar(); password != "" {
		c.AddSecret(base64.StdEncoding.EncodeToString([]byte(n.Get("username").Scalar() + ":" + password)))
	}
	if !n.IsScalar() || n.Unset {
		return
	}
	for _, secret := range manifest.URLSecrets(n.Text) {
		c.AddSecret(secret)
	}
	placeholder := strings.HasPrefix(n.Text, "{") && strings.HasSuffix(n.Text, "}") && !strings.Contains(n.Text, `"`)
	n.Secret = !isLocation(n) && (n.Secret || n.Kind != manifest.Boolean && !placeholder && manifest.LooksSecret(n.Key))
	if n.Secret {
		c.AddSecret(n.Text)
	}
}

// isLocation recognises credentials that are a URL or a file, of which only parts are secret.
func isLocation(n *manifest.Node) bool {
	if n.Key != "credentials" && n.Key != "connection_string" {
		return false
	}
	extension := filepath.Ext(n.Text)
	return strings.Contains(n.Text, "://") || slices.Contains([]string{".duckdb", ".db", ".ddb", ".sqlite", ".sqlite3"}, extension) ||
		filepath.IsAbs(n.Text) || strings.HasPrefix(n.Text, "./") || strings.HasPrefix(n.Text, "../")
}

// Masked returns the resolved manifest with no secret in it.
func (c *Config) Masked() *manifest.Node {
	tree := c.tree.Clone()
	tree.Walk(func(n *manifest.Node) {
		switch masked := c.Secrets.Text(n.Text); {
		case !n.IsScalar() || n.Unset:
		case n.Secret:
			n.Kind, n.Text = manifest.Text, redact.Mask
		case masked != n.Text:
			n.Kind, n.Text = manifest.Text, masked
		}
	})
	return tree
}
