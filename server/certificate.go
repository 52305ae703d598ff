package server

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"
)

// A Certificate is a chain and its key in PEM files. They are read at every handshake, so renewing
// them needs no restart.
type Certificate struct {
	chainPath, keyPath string
	log                *slog.Logger

	mu         sync.Mutex
	chain, key []byte
	current    *tls.Certificate
	complaint  string
}

// LoadCertificate reads a certificate, and reports its renewals to log.
func LoadCertificate(chainPath, keyPath string, log *slog.Logger) (*Certificate, error) {
	c := &Certificate{chainPath: chainPath, keyPath: keyPath, log: log}
	if err := c.reload(); err != nil {
		return nil, fmt.Errorf("%w\nhint: give --tls-cert a PEM certificate chain, and --tls-key its key with no passphrase", err)
	}
	return c, nil
}

func (c *Certificate) reload() error {
	chain, chainErr := os.ReadFile(c.chainPath)
	key, keyErr := os.ReadFile(c.keyPath)
	if err := cmp.Or(chainErr, keyErr); err != nil {
		return err
	}
	if c.current != nil && bytes.Equal(chain, c.chain) && bytes.Equal(key, c.key) {
		return nil
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return fmt.Errorf("cannot use the certificate %s with the key %s: %w", c.chainPath, c.keyPath, err)
	}
	c.chain, c.key, c.current, c.complaint = chain, key, &pair, ""
	c.log.Info("certificate loaded", "path", c.chainPath, "expires", pair.Leaf.NotAfter)
	return nil
}

// latest keeps the last good pair while a renewal has replaced only one of the files.
func (c *Certificate) latest() *tls.Certificate {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.reload(); err != nil && err.Error() != c.complaint {
		c.complaint = err.Error()
		c.log.Warn("certificate not renewed", "error", c.complaint)
	}
	return c.current
}

func (c *Certificate) expiry() time.Time { return c.latest().Leaf.NotAfter }

func (c *Certificate) tlsConfig() *tls.Config {
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.latest(), nil }}
}
