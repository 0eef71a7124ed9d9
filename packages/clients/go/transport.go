package runably

import (
	"context"
	"sync"
	"time"
)

// A transport carries lines to a server and back.
type transport interface {
	// run gives receive each line, and returns once no more will come.
	run(receive func(line []byte)) ending
	write(ctx context.Context, line []byte) error
	// stop tells the server to interrupt this client's runs and let go.
	stop()
	kill()
}

// An ending says what became of a server.
type ending struct {
	how, lastWords string
	clean          bool
}

// An outbox is the sending half of a transport.
type outbox struct {
	lines       chan []byte
	stopping    chan struct{}
	stopOnce    func()
	stopTimeout time.Duration
}

func newOutbox(stopTimeout time.Duration) outbox {
	stopping := make(chan struct{})
	return outbox{make(chan []byte), stopping, sync.OnceFunc(func() { close(stopping) }), stopTimeout}
}

func (o outbox) stop() { o.stopOnce() }

func (o outbox) isStopping() bool {
	select {
	case <-o.stopping:
		return true
	default:
		return false
	}
}

// write waits for the line's turn. A server that is stopping gets no more, and its end says why.
func (o outbox) write(ctx context.Context, line []byte) error {
	select {
	case o.lines <- line:
	case <-o.stopping:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// feed gives send each line, until the server is stopping.
func (o outbox) feed(send func(line []byte) error) {
	for {
		select {
		case line := <-o.lines:
			if send(line) != nil {
				o.stop()
			}
		case <-o.stopping:
			return
		}
	}
}
