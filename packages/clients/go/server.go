package runably

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

const (
	stderrKept = 4000
	// A process that the server left behind may hold its pipes open for ever.
	pipeGrace = 500 * time.Millisecond
)

// A server is the child process: lines in, lines out, and how it ended.
type server struct {
	outbox
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *os.File
	stderr tail
}

func startServer(cmd *exec.Cmd, stopTimeout time.Duration) (*server, error) {
	s := &server{outbox: newOutbox(stopTimeout), cmd: cmd}

	// Unlike cmd.StdoutPipe, this one can be read to its end after the exit.
	stdout, childEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childEnd.Close()
	s.stdout, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, childEnd, &s.stderr, pipeGrace
	if s.stdin, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stdout.Close()
		return nil, err
	}
	return s, nil
}

// run gives receive each line of output, and returns once the server and these goroutines have ended.
func (s *server) run(receive func(line []byte)) ending {
	exited := make(chan struct{})
	var tasks sync.WaitGroup
	tasks.Go(s.writeLines)
	tasks.Go(func() { s.read(receive) })
	tasks.Go(func() {
		<-s.stopping
		select {
		case <-exited:
		case <-time.After(s.stopTimeout):
			s.kill()
		}
	})

	s.cmd.Wait() // Its ProcessState says how it ended.
	close(exited)
	s.stop()
	giveUp := time.AfterFunc(pipeGrace, func() { s.stdout.Close() })
	tasks.Wait()
	giveUp.Stop()
	s.stdout.Close()
	state := s.cmd.ProcessState
	return ending{state.String(), s.stderr.String(), state != nil && state.Success()}
}

func (s *server) kill() { s.cmd.Process.Kill() }

// writeLines ends the server's input once it is stopping, which tells it to exit.
func (s *server) writeLines() {
	defer s.stdin.Close()
	s.feed(func(line []byte) error {
		_, err := s.stdin.Write(append(line, '\n'))
		return err
	})
}

// read drops a last line that was cut short.
func (s *server) read(receive func(line []byte)) {
	defer s.stop()
	output := bufio.NewReaderSize(s.stdout, 64<<10)
	for {
		line, err := output.ReadBytes('\n')
		if err != nil {
			return
		}
		receive(line)
	}
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	all := append(*t, data...)
	*t = all[max(0, len(all)-stderrKept):]
	return len(data), nil
}

func (t tail) String() string { return strings.TrimSpace(strings.ToValidUTF8(string(t), "")) }
