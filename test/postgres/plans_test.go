package postgres_test

import (
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

// A plan that reads the whole of a small table would be kept while the table grew.
func roundsUseTheIndex(s *site) {
	const ofRecords = ` FROM pg_stat_user_tables WHERE relid = 'irin.records'::regclass`
	s.moveIn()
	s.exec(`ANALYZE`)
	count := func(column string) int { return query[int](s, `SELECT `+column+ofRecords) }
	testkit.Await(s, "the import's statistics", func() bool { return count("n_tup_ins") > 0 })
	scans, inserted := count("seq_scan"), count("n_tup_ins")
	n := s.serve(s.home, s.url())
	n.submit()
	n.stop() // a session reports its statistics as it ends
	testkit.Await(s, "the server's statistics", func() bool { return count("n_tup_ins") > inserted })
	require.Equal(s, scans, count("seq_scan"))
}
