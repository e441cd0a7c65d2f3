package controlplane

import (
	"net/url"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/bridle-scheduler/bridle/internal/sandbox/credentials"
)

// startEtcd returns the URL of a single member. It asks for no credentials, so
// it listens only on a socket in the private directory.
func startEtcd(dir credentials.Dir) (string, error) {
	socket := url.URL{Scheme: "unix", Path: dir.Path("etcd.sock")}

	config := embed.NewConfig()
	config.Dir = dir.Path("etcd")
	config.ListenClientUrls = []url.URL{socket}
	config.ListenPeerUrls = nil
	config.EnableGRPCGateway = false
	config.UnsafeNoFsync = true
	config.QuotaBackendBytes = 8 << 30
	config.LogLevel = "error"
	// The only member need not wait a second before it elects itself.
	config.TickMs, config.ElectionMs = 20, 100

	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return "", err
	}
	select {
	case <-etcd.Server.ReadyNotify():
		return socket.String(), nil
	case err := <-etcd.Err():
		return "", err
	}
}
