package runably

import (
	"errors"
	"fmt"
)

// The client's own kinds of error, beside the protocol's.
const (
	// ErrServerMissing says that the command cannot be started, or the URL not reached.
	ErrServerMissing Kind = "server_missing"
	// ErrServerFailed says that the server has ended, or wrote what is not the protocol.
	ErrServerFailed Kind = "server_failed"
	// ErrClosed says that the client was closed.
	ErrClosed Kind = "closed"
	// ErrRunIncomplete says that the answer of a run that did not complete was read.
	ErrRunIncomplete Kind = "run_incomplete"
)

// Error makes a kind a target for [errors.Is].
func (k Kind) Error() string { return string(k) }

// An Error says that a call was refused, or that the server is gone. What a model or a tool did
// is in the run's result instead. Test for a kind with errors.Is(err, runably.ErrBusy).
type Error struct {
	Kind    Kind
	Message string
	cause   error
}

func (e *Error) Error() string        { return "runably: " + e.Message }
func (e *Error) Is(target error) bool { return target == e.Kind }
func (e *Error) Unwrap() error        { return e.cause }

// errorf is [fmt.Errorf] with a kind.
func errorf(kind Kind, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &Error{kind, err.Error(), errors.Unwrap(err)}
}
