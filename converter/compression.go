package converter

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"

	"github.com/springhare/springhare/internal/headers"
	"github.com/springhare/springhare/message"
)

// Compression is one of Spring's ways to compress a body.
type Compression string

// The compressions, under the names that they have in a content encoding.
const (
	Gzip    Compression = "gzip"
	Deflate Compression = "deflate" // with zlib's framing
	Zip     Compression = "zip"     // an archive of one entry
)

const (
	headerAutoDecompress = "springAutoDecompress"
	zipEntry             = "amqp" // Spring reads no other name

	// onePassSize is how much Decompress keeps of a body whose size it does not know.
	onePassSize = 1 << 20
)

// Compress returns m with its body compressed, labelled as Spring's compressing
// post-processors label it: a content encoding of "UTF-8" becomes "gzip, UTF-8".
func Compress(m message.Message, c Compression) (message.Message, error) {
	var out bytes.Buffer
	var err error
	switch c {
	case Gzip:
		err = deflateWith(&gzipWriters, &out, m.Body)
	case Deflate:
		err = deflateWith(&zlibWriters, &out, m.Body)
	case Zip:
		err = writeZip(&out, m.Body)
	default:
		err = errors.New("want gzip, deflate or zip")
	}
	if err != nil {
		return message.Message{}, fmt.Errorf("converter: compress with %q: %w", c, err)
	}
	m.Body = out.Bytes()
	m.Headers = m.Headers.With(headerAutoDecompress, true)
	if isIdentity(m.ContentEncoding) {
		m.ContentEncoding = string(c)
	} else {
		m.ContentEncoding = string(c) + ", " + m.ContentEncoding
	}
	return m, nil
}

type compressor interface {
	io.WriteCloser
	Reset(w io.Writer)
}

// writerPool reuses compressors, whose tables are far larger than most messages.
type writerPool struct {
	idle  sync.Pool
	build func() compressor
}

var (
	gzipWriters  = writerPool{build: func() compressor { return gzip.NewWriter(nil) }}
	zlibWriters  = writerPool{build: func() compressor { return zlib.NewWriter(nil) }}
	flateWriters = writerPool{build: func() compressor {
		w, _ := flate.NewWriter(nil, flate.DefaultCompression) // fails only for a bad level
		return w
	}}
)

func (p *writerPool) take(out io.Writer) compressor {
	w, ok := p.idle.Get().(compressor)
	if !ok {
		w = p.build()
	}
	w.Reset(out)
	return w
}

func deflateWith(p *writerPool, out io.Writer, body []byte) error {
	w := p.take(out)
	defer p.idle.Put(w)
	_, err := w.Write(body)
	return errors.Join(err, w.Close())
}

func writeZip(out io.Writer, body []byte) error {
	w := flateWriters.take(io.Discard)
	defer flateWriters.idle.Put(w)
	archive := zip.NewWriter(out)
	archive.RegisterCompressor(zip.Deflate, func(entry io.Writer) (io.WriteCloser, error) {
		w.Reset(entry)
		return w, nil
	})
	entry, err := archive.Create(zipEntry)
	if err == nil {
		_, err = entry.Write(body)
	}
	return errors.Join(err, archive.Close())
}

// Decompress undoes each compression that m's content encoding names, and leaves
// the rest of the encoding in place. A message that names none is returned as it is.
//
// A body that inflates to more than limit bytes is an error. Finding that out
// takes a few megabytes of memory, whatever the limit.
func Decompress(m message.Message, limit int) (message.Message, error) {
	if !isCompressed(m.ContentEncoding) {
		return m, nil
	}
	var remaining []string
	for item := range codings(m.ContentEncoding) {
		if c, ok := compressionNamed(item); ok {
			body, err := inflate(m.Body, c, limit)
			if err != nil {
				return message.Message{}, fmt.Errorf("converter: decompress %s: %w", c, err)
			}
			m.Body = body
		} else {
			remaining = append(remaining, item)
		}
	}
	m.ContentEncoding = strings.Join(remaining, ", ")
	m.Headers = headers.Without(m.Headers, headerAutoDecompress)
	return m, nil
}

func isCompressed(contentEncoding string) bool {
	if contentEncoding == utf8Name {
		return false
	}
	for item := range codings(contentEncoding) {
		if _, ok := compressionNamed(item); ok {
			return true
		}
	}
	return false
}

// inflater holds the state that is worth keeping between messages.
type inflater struct {
	gzip gzipMembers
	zlib io.ReadCloser
	head bytes.Buffer
}

var inflaters = sync.Pool{New: func() any { return new(inflater) }}

// inflate measures a large body before it makes room for it, and then reads it a
// second time. The sizes that gzip and zip state cannot be trusted.
func inflate(body []byte, c Compression, limit int) ([]byte, error) {
	in, _ := inflaters.Get().(*inflater)
	defer inflaters.Put(in)

	size, err := in.measure(body, c, int64(limit))
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, fmt.Errorf("the body is truncated: %w", io.ErrUnexpectedEOF)
	case err != nil:
		return nil, fmt.Errorf("the body is not what its content encoding says: %w", err)
	case size > int64(limit):
		return nil, fmt.Errorf("the body inflates past the limit of %d bytes: send less, or raise the limit", limit)
	case size == int64(in.head.Len()):
		return bytes.Clone(in.head.Bytes()), nil
	}
	r, err := in.open(bytes.NewReader(body), body, c)
	if err != nil {
		return nil, err
	}
	out := make([]byte, size)
	_, err = io.ReadFull(r, out)
	return out, err
}

var errTrailingBytes = errors.New("trailing garbage follows the compressed data")

// measure returns the inflated size, or some size above limit, and keeps the
// first bytes in head.
func (in *inflater) measure(body []byte, c Compression, limit int64) (int64, error) {
	src := bytes.NewReader(body)
	r, err := in.open(src, body, c)
	if err != nil {
		return 0, err
	}
	in.head.Reset()
	size, err := io.CopyN(&in.head, r, onePassSize)
	for err == nil && size <= limit {
		var n int64
		n, err = io.CopyN(io.Discard, r, onePassSize)
		size += n
	}
	switch {
	case size > limit:
		return size, nil
	case !errors.Is(err, io.EOF):
		return 0, err
	case c != Zip && src.Len() > 0:
		return 0, errTrailingBytes
	}
	return size, nil
}

func (in *inflater) open(src *bytes.Reader, body []byte, c Compression) (io.Reader, error) {
	if c == Zip {
		return openZip(src, body)
	}
	if c == Gzip {
		return &in.gzip, in.gzip.begin(src)
	}
	if r, ok := in.zlib.(zlib.Resetter); ok {
		return in.zlib, r.Reset(src, nil)
	}
	var err error
	in.zlib, err = zlib.NewReader(src)
	return in.zlib, err
}

// gzipMembers reads gzip streams that follow each other, and stops before anything
// else. A gzip.Reader alone would report trailing bytes as a truncated stream.
type gzipMembers struct {
	member gzip.Reader
	src    *bytes.Reader
}

func (g *gzipMembers) begin(src *bytes.Reader) error {
	g.src = src
	err := g.member.Reset(src)
	g.member.Multistream(false)
	return err
}

func (g *gzipMembers) Read(p []byte) (int, error) {
	n, err := g.member.Read(p)
	if errors.Is(err, io.EOF) {
		var next [2]byte
		if read, _ := g.src.ReadAt(next[:], g.src.Size()-int64(g.src.Len())); string(next[:read]) == "\x1f\x8b" {
			err = g.begin(g.src)
		}
	}
	return n, err
}

func openZip(src *bytes.Reader, body []byte) (io.Reader, error) {
	archive, err := zip.NewReader(src, src.Size())
	if err != nil {
		return nil, err
	}
	const endRecord, endRecordSize = "PK\x05\x06", 22
	if !hasPrefix(body[len(body)-len(archive.Comment)-endRecordSize:], endRecord) {
		return nil, errTrailingBytes
	}
	if len(archive.File) != 1 {
		return nil, fmt.Errorf("the archive has %d entries: want one", len(archive.File))
	}
	return archive.File[0].Open()
}
