package converter

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/springhare/springhare/converter/internal/media"
	"github.com/springhare/springhare/message"
)

// XML converts values to and from application/xml by the rules of [encoding/xml].
//
// It reads a body that is labelled as XML, text/* or application/octet-stream, or
// not at all. The XML declaration gives the charset if the message does not.
// Entities from a DTD are never expanded or fetched.
//
// A document has one root element, so a list must be wrapped in a struct. XML
// refuses characters that XML 1.0 forbids, in both directions; text or elements
// outside the root; and a value that nests deeper than 10000 levels.
func XML() Converter { return xmlConverter{} }

type xmlConverter struct{}

func (xmlConverter) Encode(v any) (message.Message, error) {
	value, err := source(v)
	if err != nil {
		return message.Message{}, err
	}
	body, err := marshalXML(v, value)
	if err != nil {
		return message.Message{}, fmt.Errorf("converter: encode %T as XML: %w", v, err)
	}
	return message.Message{Body: body, ContentType: media.ApplicationXML, ContentEncoding: utf8Name}, nil
}

func marshalXML(v any, value reflect.Value) ([]byte, error) {
	if _, ok := v.(xml.Marshaler); !ok && !isOneElement(value.Type()) {
		return nil, errNotOneElement
	}
	body, err := xml.Marshal(v)
	if err != nil {
		return nil, err
	}
	// CDATA, comments and inner XML are written unchecked; the rest gets U+FFFD.
	if isNotXML(body) || bytes.Contains(body, []byte(replacement)) && holdsText(value, "xml", isNotXMLText) {
		return nil, errors.New("a string has invalid UTF-8 or a control character, which XML cannot carry: send it in base64")
	}
	return body, nil
}

var errNotOneElement = errors.New("an XML document is one element: use a struct, with a field for any list")

func isOneElement(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Slice, reflect.Array, reflect.Map, reflect.Interface:
		return false
	default:
		return true
	}
}

func isNotXMLText(s string) bool { return isNotXML([]byte(s)) }

func isNotXML(text []byte) bool {
	for _, b := range text {
		if b < ' ' && b != '\t' && b != '\n' && b != '\r' {
			return true
		}
	}
	return !utf8.Valid(text) || bytes.Contains(text, []byte("\uFFFE")) || bytes.Contains(text, []byte("\uFFFF"))
}

func (xmlConverter) Decode(m message.Message, into any) error {
	return decodeInto(into, func(target reflect.Value) error {
		if err := media.Check(m.ContentType, media.XML); err != nil {
			return err
		}
		into := target.Addr().Interface()
		if _, ok := into.(xml.Unmarshaler); !ok && !isOneElement(target.Type()) {
			return errNotOneElement
		}
		text, err := readText(&m, xmlText)
		if err != nil {
			return err
		}
		if refersToSurrogate(text) {
			return errors.New("a character reference is half of a surrogate pair, which is not valid Unicode")
		}
		dec := xml.NewDecoder(bytes.NewReader(text))
		if err := unmarshalXML(dec, into); err != nil {
			line, column := dec.InputPos()
			return fmt.Errorf("line %d, column %d: %w", line, column, withoutBody(err))
		}
		return nil
	})
}

func unmarshalXML(dec *xml.Decoder, into any) error {
	// The text is UTF-8 by now, whatever its declaration says.
	dec.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	root, err := nextElement(dec)
	if errors.Is(err, io.EOF) {
		return errors.New("the body is empty or has no XML element")
	}
	if err != nil {
		return err
	}
	if err := dec.DecodeElement(into, &root); err != nil {
		return err
	}
	if _, err := nextElement(dec); !errors.Is(err, io.EOF) {
		return errors.New("trailing garbage after the XML root element: send one document in each message")
	}
	return nil
}

// nextElement skips what may stand outside the root element.
func nextElement(dec *xml.Decoder) (xml.StartElement, error) {
	for {
		token, err := dec.Token()
		if err != nil {
			return xml.StartElement{}, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			return token, nil
		case xml.CharData:
			if len(bytes.TrimSpace(token)) > 0 {
				return xml.StartElement{}, errors.New("the body is not XML: it has text before any element")
			}
		}
	}
}

var (
	characterReference = regexp.MustCompile(`(?s)<!\[CDATA\[.*?]]>|<!--.*?-->|&#(x?)([[:xdigit:]]+);`)
	// longReference passes quickly over those for quotes and line breaks, which are common.
	longReference = regexp.MustCompile(`&#x?[[:xdigit:]]{4}`)
)

// refersToSurrogate finds the character references that encoding/xml would turn
// into U+FFFD.
func refersToSurrogate(text []byte) bool {
	if !longReference.Match(text) {
		return false
	}
	for {
		at := characterReference.FindSubmatchIndex(text)
		if at == nil {
			return false
		}
		if hex, digits := at[2:4], at[4:6]; digits[0] >= 0 {
			base := 10
			if hex[1] > hex[0] {
				base = 16
			}
			if n, err := strconv.ParseInt(string(text[digits[0]:digits[1]]), base, 32); err == nil && utf16.IsSurrogate(rune(n)) {
				return true
			}
		}
		text = text[at[1]:]
	}
}
