package process

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// Below the ports that kernels give to outgoing connections.
const firstPort, portCount = 20000, 12000

// Port is a loopback TCP port that stays ours while nothing listens on it:
// before a child has started, between its restarts, or during an outage.
type Port struct {
	// lock is the UDP port of the same number, which other sandboxes try first.
	lock net.PacketConn
}

// ReservePort finds a free port.
func ReservePort() (*Port, error) {
	var err error
	for range 100 {
		var port *Port
		if port, err = reserve(fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(portCount))); err == nil {
			return port, nil
		}
	}
	return nil, fmt.Errorf("finding a free port: %w", err)
}

func reserve(address string) (*Port, error) {
	lock, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		_ = lock.Close()
		return nil, err
	}
	return &Port{lock}, listener.Close()
}

// Address returns host:port.
func (p *Port) Address() string { return p.lock.LocalAddr().String() }

// Release lets others have the port.
func (p *Port) Release() { _ = p.lock.Close() }
