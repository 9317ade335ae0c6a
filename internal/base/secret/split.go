package secret

import "math"

// Split gives each run of a text to visit, in order, and says whether it is a secret.
func (s Set) Split(text []byte, visit func(run []byte, isSecret bool)) {
	scan := s.scanner(visit)
	scan.write(text, false)
	scan.flush(math.MaxInt32)
}
