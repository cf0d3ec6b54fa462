package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/internal/tasks"
	"github.com/springhare/springhare/internal/wire"
)

// Target is where and how to connect, with every default filled in.
type Target struct {
	Addresses []string
	Vhost     string
	Name      string
	// External logs in with the client certificate, and needs no Credentials.
	External    bool
	Credentials func(context.Context) (username, password string, err error)
	// TLS returns a configuration that the caller may change, or nil for none.
	TLS         func() (*tls.Config, error)
	Heartbeat   time.Duration
	DialTimeout time.Duration
	ChannelMax  uint16
}

// login asks the broker to say so when it refuses a password. Otherwise it waits
// three seconds and drops the socket, which looks like a network fault.
// amqp091-go overwrites the capabilities that it is given just before it calls
// Response, so this is the one place to add one.
type login struct {
	amqp.Authentication
	properties amqp.Table
	user       string
}

func (l login) Response() string {
	if capabilities, ok := l.properties["capabilities"].(amqp.Table); ok {
		capabilities["authentication_failure_close"] = true
	}
	return l.Authentication.Response()
}

// dial opens a session that lasts until life ends, at the longest. A wary one has
// a [wire.Shield].
func (t *Target) dial(ctx, life context.Context, address, role string, wary bool, group *tasks.Pool) (*Session, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, t.DialTimeout, fmt.Errorf("no answer within %v", t.DialTimeout))
	defer cancel()

	config, err := t.handshake(ctx, role)
	if err != nil {
		return nil, err
	}
	raw, conn, err := t.connect(ctx, address)
	if err != nil {
		return nil, err
	}
	s := newSession(life, raw, conn, address, silence(t.Heartbeat), group)
	if wary {
		s.socket.in = &wire.Shield{In: s.socket.in, FrameSize: s.FrameSize}
	}
	stop := context.AfterFunc(ctx, func() { s.end(context.Cause(ctx)) })
	defer stop()

	if s.conn, err = amqp.Open(s.socket, config); err != nil {
		if refusal := Explain(err); Code(refusal) != 0 {
			err = refusal
		} else if !errors.Is(err, amqp.ErrSASL) && s.Err() != nil {
			err = s.Err()
		}
		s.end(err)
		return nil, err
	}
	s.user = config.SASL[0].(login).user
	s.frameSize.Store(int64(s.conn.Config.FrameSize))
	s.socket.silence.Store(int64(silence(s.conn.Config.Heartbeat)))
	return s, nil
}

// silence allows three of the broker's heartbeats, which come twice an interval.
func silence(heartbeat time.Duration) time.Duration { return heartbeat * 3 / 2 }

func (t *Target) handshake(ctx context.Context, role string) (amqp.Config, error) {
	properties := amqp.Table{"product": "Springhare", "platform": "Go", "connection_name": t.Name + " " + role}
	auth := login{Authentication: &amqp.ExternalAuth{}, properties: properties}
	if !t.External {
		username, password, err := t.Credentials(ctx)
		if err != nil {
			return amqp.Config{}, fmt.Errorf("fetch credentials: %w", err)
		}
		auth.Authentication, auth.user = &amqp.PlainAuth{Username: username, Password: password}, username
	}
	return amqp.Config{
		SASL:       []amqp.Authentication{auth},
		Vhost:      t.Vhost,
		Heartbeat:  t.Heartbeat,
		ChannelMax: t.ChannelMax,
		FrameSize:  128 << 10,
		Locale:     "en_US",
		Properties: properties,
	}, nil
}

// connect returns the TCP connection, whose Close never blocks, and the one to use.
func (t *Target) connect(ctx context.Context, address string) (raw, conn net.Conn, err error) {
	config, err := t.TLS()
	if err != nil {
		return nil, nil, err
	}
	raw, err = new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil || config == nil {
		return raw, raw, err
	}
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(address)
	}
	secure := tls.Client(raw, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		raw.Close()
		return nil, nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return raw, secure, nil
}

// hopeless returns err with its fix if trying again with the same settings
// cannot help, and nil otherwise.
func (t *Target) hopeless(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case Code(err) == amqp.AccessRefused:
		return fmt.Errorf("login refused: check the user name and password: %w", err)
	case Code(err) == amqp.NotAllowed:
		return fmt.Errorf("vhost %q refused: check its name and the user's permissions: %w", t.Vhost, err)
	case errors.Is(err, amqp.ErrSASL):
		return errors.New("the broker does not offer this way to log in: enable it there, or change ExternalAuth")
	case untrusted:
		return fmt.Errorf("the broker's certificate is not trusted: give its authority in CAFile or TLS: %w", err)
	case notTLS:
		return fmt.Errorf("this port does not speak TLS: use amqp://, or the TLS port: %w", err)
	case op != nil && op.Op == "remote error":
		return fmt.Errorf("the broker refused our TLS settings: check the client certificate: %w", err)
	}
	return nil
}
