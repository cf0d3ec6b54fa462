package brokertest_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/brokertest"
)

func TestBadOptionsAreErrorsThatNameThem(t *testing.T) {
	t.Parallel()
	for want, opt := range map[string]brokertest.Option{
		"is nil":                nil,
		"User":                  brokertest.User("", "p"),
		"Vhost":                 brokertest.Vhost(""),
		`Permissions("guest")`:  brokertest.Permissions("guest", "(", "", ""),
		`Permissions("nobody")`: brokertest.Permissions("nobody", "", "", ""),
		"AckTimeout(0s)":        brokertest.AckTimeout(0),
		"MaxMessageSize(0)":     brokertest.MaxMessageSize(0),
		"ChannelMax(65536)":     brokertest.ChannelMax(65536),
		"Heartbeat(-1s)":        brokertest.Heartbeat(-time.Second),
		"TLS":                   brokertest.TLS(nil),
		"History(-1)":           brokertest.History(-1),
		"WaitTimeout(0s)":       brokertest.WaitTimeout(0),
	} {
		if _, err := brokertest.Start("127.0.0.1:0", opt); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Start() = %v, want an error about %s", err, want)
		}
	}
}

func TestTakenPortIsAnError(t *testing.T) {
	t.Parallel()
	if _, err := brokertest.Start(brokertest.New(t).Addr()); err == nil {
		t.Error("Start() = nil, want an error")
	}
}

func TestUsersHaveTheirOwnPasswordsAndRights(t *testing.T) {
	t.Parallel()
	b, guest := start(t, brokertest.User("guest", "p#?/@% w"), brokertest.User("app", "secret"),
		brokertest.Permissions("app", "^app", "", ".*"))
	guest.queue("other", nil)
	_, err := amqp.Dial("amqp://guest:guest@" + b.Addr())
	wantRefusal(t, err, amqp.AccessRefused, "")

	app := dial(t, "amqp://app:secret@"+b.Addr())
	app.queue("app.jobs", nil)
	app.publish("", "app.jobs", amqp.Publishing{})
	wantRefusal(t, receive(t, app.closed), amqp.AccessRefused,
		"write access to exchange 'amq.default' in vhost '/' refused for user 'app'")
}

func TestLimitsAreEnforced(t *testing.T) {
	t.Parallel()
	_, c := start(t, brokertest.MaxMessageSize(4), brokertest.ChannelMax(3))
	if got := c.conn.Config.ChannelMax; got != 3 {
		t.Errorf("ChannelMax = %d, want 3", got)
	}
	c.send("q", "1234")
	c.publish("", "q", amqp.Publishing{Body: []byte("12345")})
	wantRefusal(t, receive(t, c.closed), amqp.PreconditionFailed, "message size 5 is larger than configured max size 4")
}

func TestStreamsAreRefusedByName(t *testing.T) {
	t.Parallel()
	_, c := start(t)
	_, err := c.QueueDeclare("s", true, false, false, false, amqp.Table{"x-queue-type": "stream"})
	wantRefusal(t, err, amqp.PreconditionFailed, "brokertest does not implement streams")
}

// selfSigned returns a certificate for loopback, and adds it to the trusted ones.
func selfSigned(t *testing.T, name string, trusted *x509.CertPool) []tls.Certificate {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	parsed, err := x509.ParseCertificate(der)
	check(t, err)
	trusted.AddCert(parsed)
	return []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}
}

func TestVerifiedCertificateLogsInAsItsCommonName(t *testing.T) {
	t.Parallel()
	pool := x509.NewCertPool()
	own, app, stranger := selfSigned(t, "broker", pool), selfSigned(t, "app", pool), selfSigned(t, "stranger", pool)
	for name, tc := range map[string]struct {
		auth        tls.ClientAuthType
		certificate []tls.Certificate
		login       amqp.Authentication
		want        string
	}{
		"password":       {tls.VerifyClientCertIfGiven, nil, &amqp.PlainAuth{Username: "guest", Password: "guest"}, "guest"},
		"certificate":    {tls.VerifyClientCertIfGiven, app, &amqp.ExternalAuth{}, "app"},
		"empty password": {tls.VerifyClientCertIfGiven, nil, &amqp.PlainAuth{Username: "app"}, ""},
		"no certificate": {tls.VerifyClientCertIfGiven, nil, &amqp.ExternalAuth{}, ""},
		"unknown user":   {tls.VerifyClientCertIfGiven, stranger, &amqp.ExternalAuth{}, ""},
		"not verified":   {tls.RequireAnyClientCert, app, &amqp.ExternalAuth{}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := brokertest.New(t, brokertest.User("app", ""),
				brokertest.TLS(&tls.Config{Certificates: own, ClientCAs: pool, ClientAuth: tc.auth}))
			conn, err := amqp.DialConfig(b.URL(), amqp.Config{
				SASL: []amqp.Authentication{tc.login}, TLSClientConfig: &tls.Config{RootCAs: pool, Certificates: tc.certificate},
			})
			if tc.want == "" {
				wantRefusal(t, err, amqp.AccessRefused, "")
				return
			}
			check(t, err)
			defer conn.Close()
			if got := b.Connections()[0].User; got != tc.want {
				t.Errorf("logged in as %q, want %q", got, tc.want)
			}
		})
	}
}
