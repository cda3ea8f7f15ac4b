// Package tlsfiles makes a client's TLS settings from PEM files.
package tlsfiles

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// Files are the paths of a client's certificates. Any may be empty.
type Files struct {
	Authority        string
	AlsoSystem       bool // the system's authorities are trusted beside it
	Certificate, Key string
}

// Config reads the files.
func (f Files) Config() (*tls.Config, error) {
	config := &tls.Config{}
	if f.Authority != "" {
		pem, err := os.ReadFile(f.Authority)
		if config.RootCAs = x509.NewCertPool(); err == nil && f.AlsoSystem {
			config.RootCAs, err = x509.SystemCertPool()
		}
		if err != nil {
			return nil, err
		}
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate", f.Authority)
		}
	}
	if f.Certificate == "" {
		return config, nil
	}
	pair, err := tls.LoadX509KeyPair(f.Certificate, f.Key)
	config.Certificates = []tls.Certificate{pair}
	return config, err
}
