package manifest

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"silt/internal/redact"
)

// LooksSecret reports whether a key, header or variable of this name is likely to hold a secret.
func LooksSecret(name string) bool {
	name = looseKey(name)
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	}
	ends := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.HasSuffix("_"+name, part) })
	}
	if ends("_url", "_path", "_param", "_type", "_name", "_file", "_expiration", "_endpoint", "primary_key", "merge_key", "sort_key", "page_token", "next_token") {
		return false
	}
	return has("password", "passwd", "passphrase", "secret", "token", "apikey", "authorization", "cookie", "signature", "access_key") ||
		ends("_key", "_pwd", "_pass", "_sig", "_auth", "_credential")
}

var urlSecrets = sync.OnceValues(func() (password, parameter *regexp.Regexp) {
	// The password runs to the last @, since people do not always escape theirs.
	return regexp.MustCompile(`://[^/:@\s]*:(.+)@`), regexp.MustCompile(`(?:^|[?&;\s])([\w.-]+)=('[^']*'|[^&;\s]+)`)
})

// URLSecrets returns the password and the secret parameters of a URL or a connection string.
func URLSecrets(text string) []string {
	if !strings.ContainsAny(text, "@=") {
		return nil
	}
	var secrets []string
	password, parameter := urlSecrets()
	u, err := url.Parse(text)
	webAddress := err == nil && u.User == nil && strings.HasPrefix(u.Scheme, "http") // a port, and an @ further on
	if match := password.FindStringSubmatch(text); match != nil && !webAddress {
		secrets = append(secrets, match[1])
	}
	if err == nil && u.User != nil {
		if plain, ok := u.User.Password(); ok {
			secrets = append(secrets, plain)
		}
	}
	for _, match := range parameter.FindAllStringSubmatch(text, -1) {
		if LooksSecret(match[1]) && !strings.HasPrefix(match[2], "{") {
			secrets = append(secrets, strings.Trim(match[2], "'"))
		}
	}
	return secrets
}

// Placeholder stands for a value that a settings file does not give yet, as in dlt.
const Placeholder = "<configure me>"

// hidesSecret recognises a key that has swallowed its value, as in {password:x}.
func hidesSecret(key string) bool {
	end := strings.IndexAny(key, ":= ")
	return end > 0 && (LooksSecret(key[:end]) || len(URLSecrets(key)) > 0)
}

// Secret is text that prints masked. Only code that connects calls Reveal.
type Secret string

// Reveal returns the text itself.
func (s Secret) Reveal() string { return string(s) }

func (s Secret) String() string { return redact.Mask }

// GoString masks the secret under %#v.
func (s Secret) GoString() string { return redact.Mask }

// MarshalText masks the secret in JSON, YAML and logs.
func (s Secret) MarshalText() ([]byte, error) { return []byte(redact.Mask), nil }
