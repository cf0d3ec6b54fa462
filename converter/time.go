package converter

import (
	"cmp"
	"encoding/json"
	"errors"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Time is a [time.Time] that reads each form of date that Jackson writes:
//
//	"2026-01-01T10:30:00Z"       ISO 8601; the offset may be +01:00, +0100 or +01, with [Europe/Paris] after it
//	1767263400.000000000         a decimal: seconds since 1970 (Instant, OffsetDateTime, ZonedDateTime)
//	1767263400000                an integer: milliseconds since 1970, never seconds (Date)
//	"2026-01-01T10:30:00"        no zone (LocalDateTime)
//	[2026,1,1,10,30]             no zone; seconds and nanoseconds may follow
//	"2026-01-01" or [2026,1,1]   no zone, at midnight (LocalDate)
//
// A date with no zone is taken to be UTC, and marked; see [Time.Assume]. A null
// leaves the Time as it is. Time writes RFC 3339, which Jackson reads into any of
// these Java types. A LocalDateTime or LocalDate takes it only in UTC.
type Time struct {
	time.Time
	// NoZone reports that the date was read without a zone or an offset.
	NoZone bool
}

// Assume returns the time, reading a date that came with no zone as a wall clock
// time in loc. Other dates are instants already, and are returned as they are.
func (t Time) Assume(loc *time.Location) time.Time {
	if !t.NoZone {
		return t.Time
	}
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), loc)
}

// writable avoids an offset with seconds, as zones had before about 1920. RFC 3339
// would drop them, and so move the instant.
func (t Time) writable() time.Time {
	if _, offset := t.Zone(); offset%60 != 0 {
		return t.UTC()
	}
	return t.Time
}

// MarshalJSON writes RFC 3339.
func (t Time) MarshalJSON() ([]byte, error) { return t.writable().MarshalJSON() }

// MarshalText writes RFC 3339.
func (t Time) MarshalText() ([]byte, error) { return t.writable().MarshalText() }

// AppendText appends RFC 3339.
func (t Time) AppendText(b []byte) ([]byte, error) { return t.writable().AppendText(b) }

var (
	errDateForm  = errors.New("a date is in none of Jackson's forms: want ISO 8601, epoch milliseconds, decimal epoch seconds or [year,month,day,...]")
	errDateRange = errors.New("a date has a part that is out of range")
)

// UnmarshalJSON reads any of the forms.
func (t *Time) UnmarshalJSON(data []byte) error {
	switch {
	case string(data) == jsonNull:
		return nil
	case hasPrefix(data, `"`):
		if text, closed := strings.CutSuffix(string(data[1:]), `"`); closed && t.setISO(text) == nil {
			return nil // it has no escapes
		}
		var text string
		if json.Unmarshal(data, &text) != nil {
			return errDateForm
		}
		return t.setISO(text)
	case hasPrefix(data, "["):
		var parts []json.Number
		if json.Unmarshal(data, &parts) != nil || !slices.Contains([]int{3, 5, 6, 7}, len(parts)) {
			return errDateForm
		}
		var clock wallClock
		for i, part := range parts {
			var err error
			if clock[i], err = strconv.Atoi(string(part)); err != nil {
				return errDateForm
			}
		}
		return t.set(clock, nil)
	}
	return t.setEpoch(string(data))
}

// UnmarshalText reads the ISO and numeric forms, as XML holds them.
func (t *Time) UnmarshalText(text []byte) error {
	if epochForm.Match(text) {
		return t.setEpoch(string(text))
	}
	return t.setISO(string(text))
}

// wallClock is a year, month, day, hour, minute, second and nanosecond.
type wallClock [7]int

// maxYear is the last year of Java's Instant.
const maxYear = 1_000_000_000

// set takes a nil loc for no zone.
func (t *Time) set(c wallClock, loc *time.Location) error {
	at := time.Date(c[0], time.Month(c[1]), c[2], c[3], c[4], c[5], c[6], cmp.Or(loc, time.UTC))
	// Date carries what is out of range into the next part.
	got := wallClock{at.Year(), int(at.Month()), at.Day(), at.Hour(), at.Minute(), at.Second(), at.Nanosecond()}
	if got != c || c[0] > maxYear || c[0] < -maxYear {
		return errDateRange
	}
	*t = Time{Time: at, NoZone: loc == nil}
	return nil
}

var isoForm = regexp.MustCompile(`^(\d{4}|[+-]\d{4,10})-(\d\d)-(\d\d)` +
	`(?:[Tt ](\d\d):(\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)?` +
	`(?:([Zz]|([+-])([01]\d)(?::?([0-5]\d)(?::([0-5]\d))?)?)(?:\[[\w/:+-]+])?)?)?$`)

func (t *Time) setISO(text string) error {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		*t = Time{Time: at}
		return nil
	}
	match := isoForm.FindStringSubmatch(text)
	if match == nil {
		return errDateForm
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // an absent part is 0
		return n
	}
	var clock wallClock
	for i, digits := range match[1:7] {
		clock[i] = number(digits)
	}
	clock[6] = number((match[7] + "000000000")[:9])
	zone, sign := match[8], match[9]
	if zone == "" {
		return t.set(clock, nil)
	}
	offset := number(sign+"1") * (3600*number(match[10]) + 60*number(match[11]) + number(match[12]))
	if offset == 0 {
		return t.set(clock, time.UTC)
	}
	return t.set(clock, time.FixedZone("", offset))
}

var epochForm = regexp.MustCompile(`^-?\d{1,19}(\.\d{1,20})?([Ee][+-]?\d\d?)?$`)

func (t *Time) setEpoch(text string) error {
	if millis, err := strconv.ParseInt(text, 10, 64); err == nil {
		*t = Time{Time: time.UnixMilli(millis).UTC()}
		return nil
	}
	if !epochForm.MatchString(text) {
		return errDateForm
	}
	// A float64 cannot hold the nanoseconds.
	exact, _ := new(big.Rat).SetString(text)
	seconds, rest := new(big.Int).DivMod(exact.Num(), exact.Denom(), new(big.Int))
	if seconds.CmpAbs(big.NewInt(maxYear*366*24*3600)) > 0 {
		return errDateRange
	}
	nanos := rest.Div(rest.Mul(rest, big.NewInt(int64(time.Second))), exact.Denom())
	*t = Time{Time: time.Unix(seconds.Int64(), nanos.Int64()).UTC()}
	return nil
}
