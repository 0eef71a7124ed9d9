package runably

import (
	"context"
	"net/http"
	"time"

	"github.com/coder/websocket"
)

// A socket is a server that is already running, on its WebSocket: one message to a frame.
type socket struct {
	outbox
	conn *websocket.Conn
}

func dial(ctx context.Context, url, token string, stopTimeout time.Duration) (*socket, error) {
	header := http.Header{"Authorization": {"Bearer " + token}}
	conn, _, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPHeader: header})
	if ctx.Err() != nil && err != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		const advice = "Check that `runably serve --http` listens there, and that the token is its own."
		return nil, errorf(ErrServerMissing, "Cannot connect to %s (%w). %s", url, err, advice)
	}
	conn.SetReadLimit(-1)
	return &socket{newOutbox(stopTimeout), conn}, nil
}

func (s *socket) run(receive func(line []byte)) ending {
	// A write that the server does not take must not hold up the close for ever.
	ctx, abandon := context.WithCancel(context.Background())
	defer abandon()
	go func() {
		<-s.stopping
		select {
		case <-ctx.Done():
		case <-time.After(s.stopTimeout):
			abandon()
		}
	}()
	fed := make(chan struct{})
	go func() {
		defer close(fed)
		s.feed(func(line []byte) error { return s.conn.Write(ctx, websocket.MessageText, line) })
		s.conn.Close(websocket.StatusNormalClosure, "")
	}()
	for {
		_, line, err := s.conn.Read(ctx)
		if err == nil {
			receive(line)
			continue
		}
		asked := s.isStopping()
		s.stop()
		<-fed
		return ending{how: "a closed connection (" + err.Error() + ")", clean: asked}
	}
}

func (s *socket) kill() { s.conn.CloseNow() }
