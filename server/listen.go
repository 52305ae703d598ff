package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/net/netutil"

	"github.com/tokenfeed/tokenfeed/internal/disk"
)

const (
	maxConnections = 8192
	// maxSocketPath is the limit on macOS. Linux allows 4 bytes more.
	maxSocketPath = 103
)

// Listen opens "unix:PATH" or "HOST:PORT", or with no address this user's default socket. Only
// this user can reach a Unix socket. Anyone can reach a port, so access must guard it.
func Listen(address string, access Access) (net.Listener, error) {
	if address == "" {
		dir := filepath.Join(socketHome(), fmt.Sprint("tokenfeed-", os.Geteuid()))
		if err := disk.MakePrivateFolder(dir); err != nil {
			return nil, fmt.Errorf("%w\nhint: choose another socket with --listen unix:PATH", err)
		}
		address = "unix:" + filepath.Join(dir, "tokenfeed.sock")
	}
	var listener net.Listener
	var err error
	switch path, isUnix := strings.CutPrefix(address, "unix:"); {
	case isUnix:
		listener, err = listenUnix(strings.TrimPrefix(path, "//"))
	case strings.Contains(address, "/"):
		listener, err = listenUnix(address)
	default:
		var port *net.TCPAddr
		if port, err = net.ResolveTCPAddr("tcp", address); err != nil {
			break
		}
		if err := access.checkPort(address, port.IP.IsLoopback()); err != nil {
			return nil, err
		}
		listener, err = net.ListenTCP("tcp", port)
	}
	if err != nil {
		return nil, fmt.Errorf("%w\nhint: give --listen a free HOST:PORT, :PORT for every address, or unix:PATH", err)
	}
	if access.Certificate != nil && listener.Addr().Network() == "unix" {
		_ = listener.Close()
		return nil, errors.New("TLS is for ports, and only this user can reach a Unix socket\nhint: give --listen HOST:PORT, or leave --tls-cert out")
	}
	return netutil.LimitListener(listener, maxConnections), nil
}

// Address is what clients give to reach a listener.
func Address(listener net.Listener) string {
	address := listener.Addr()
	if address.Network() == "unix" {
		return "unix:" + address.String()
	}
	return address.String()
}

// socketHome is the temporary folder, unless its name leaves no room for a socket's.
func socketHome() string {
	if dir := os.TempDir(); len(dir) < maxSocketPath-40 {
		return dir
	}
	return "/tmp"
}

func listenUnix(path string) (net.Listener, error) {
	// An absolute path is also never an abstract name, which has no owner.
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if len(path) > maxSocketPath {
		return nil, fmt.Errorf("the socket path %s is longer than %d bytes", path, maxSocketPath)
	}
	// A killed server leaves its socket behind.
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		connection, err := net.Dial("unix", path)
		if err == nil {
			_ = connection.Close()
			return nil, fmt.Errorf("another server is listening on %s", path)
		}
		if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path)
		}
	}
	// Changing the mode afterwards would leave a moment in which anyone could connect.
	defer syscall.Umask(syscall.Umask(0o177))
	return net.Listen("unix", path)
}
