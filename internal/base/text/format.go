package text

import (
	"strconv"
	"strings"
	"time"
)

// Time shows a Unix millisecond, to the second, in UTC.
func Time(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.RFC3339) }

// MinuteLayout is how a table spells a time, in UTC.
const MinuteLayout = "2006-01-02 15:04"

// Minute is [Time] for a table, which has little room.
func Minute(ms int64) string { return time.UnixMilli(ms).UTC().Format(MinuteLayout) }

// ShortID returns as much of a directive's ID as tables show. Among a million directives, one such prefix in
// 280 million is not unique.
func ShortID(id string) string { return id[:min(len(id), 12)] }

// Duration shows milliseconds as the command line takes them: 5m, not 5m0s.
func Duration(ms int64) string {
	d := time.Duration(ms) * time.Millisecond
	if d >= time.Minute {
		d = d.Round(time.Second)
	}
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// Count shows a number of things, such as "1 record" or "2 records".
func Count[N int | int64](n N, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return strconv.FormatInt(int64(n), 10) + " " + thing
}

// Size shows bytes in the largest binary unit that they fill, to one decimal: 512 B, 1.5 MiB, 2 GiB.
func Size(bytes int64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	n := float64(bytes)
	for ; n >= 1024 && len(units) > 1; units = units[1:] {
		n /= 1024
	}
	return strings.TrimSuffix(strconv.FormatFloat(n, 'f', 1, 64), ".0") + " " + units[0]
}

// ShellWord quotes s, if it needs it, so that a POSIX shell reads it as one literal word.
func ShellWord(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@"
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Join lists words, with commas between.
func Join[S ~string](words []S) string {
	list := make([]string, len(words))
	for i, word := range words {
		list[i] = string(word)
	}
	return strings.Join(list, ", ")
}
