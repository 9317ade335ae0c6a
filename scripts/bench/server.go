package main

import (
	"errors"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
)

func serverRow(b *bench) error {
	return b.serverAgainstBeanstalkd("irind, 16 clients, cycles", 1, atLeast(0.8))
}

func batchesRow(b *bench) error {
	return b.serverAgainstBeanstalkd("irind, 16 clients, cycles in batches of 50", batchSize, atLeast(2))
}

// serverAgainstBeanstalkd has each client work on so many jobs at a time.
func (b *bench) serverAgainstBeanstalkd(work string, atATime int, want target) error {
	if err := need("beanstalkd"); err != nil {
		return err
	}
	empty, err := b.create(b.scratchName(), "")
	if err != nil {
		return err
	}
	// Every client gets the same number of whole turns.
	const unit = workers * batchSize
	signed, err := empty.signAll(0, max(unit, b.scaled(12_000)/unit*unit), func(i int) order {
		o := ordinary(i)
		o.tenant = ordinary(i / atATime).tenant
		return o
	})
	if err != nil {
		return err
	}
	turns := slices.Collect(slices.Chunk(signed, atATime))
	took, err := interleave(3,
		func() (time.Duration, error) { return irindCycles(empty, turns, false, "") },
		func() (time.Duration, error) { return b.beanstalkCycles(turns) },
		func() (time.Duration, error) { return irindCycles(empty, turns, true, "") },
		func() (time.Duration, error) { return irindCycles(empty, turns, true, b.scratchName()) })
	if err != nil {
		return err
	}
	beanstalkd := rate(len(signed), took[1].median())
	b.versus(work, rate(len(signed), took[0].median()), "beanstalkd", beanstalkd, want)
	b.floor("HTTP and the clients", rate(len(signed), took[2].median()), beanstalkd)
	b.floor("those, signatures and flushes", rate(len(signed), took[3].median()), beanstalkd)
	return nil
}

func (s *site) serve(env ...string) (url string, stop func(), err error) {
	cmd := s.program("irind", "serve", "--listen", "127.0.0.1:0")
	cmd.Env = append(cmd.Env, env...)
	return listening(cmd)
}

func (s *site) connect(url string, role record.TokenRole, tenant string) (*client.Client, error) {
	token, err := client.CreateToken.Do(s.ctx, s.ops, client.TokenRequest{Role: role, Tenant: tenant})
	if err != nil {
		return nil, err
	}
	return client.New(url, token.Secret, "")
}

// irindCycles has each client append, claim and ack for one tenant, with the least roles that may.
func irindCycles(empty *site, turns [][][]byte, parroted bool, journalFile string) (time.Duration, error) {
	s, err := empty.throwaway()
	if err != nil {
		return 0, err
	}
	url, stop, err := s.serve()
	if err != nil {
		return 0, err
	}
	defer stop()
	if parroted {
		if url, stop, err = s.parrot(url, journalFile); err != nil {
			return 0, err
		}
		defer stop()
	}
	var producers, hands [workers]*client.Client
	for i := range workers {
		var producerErr, handErr error
		producers[i], producerErr = s.connect(url, record.AsProducer, ordinary(i).tenant)
		hands[i], handErr = s.connect(url, record.AsWorker, ordinary(i).tenant)
		if err := errors.Join(producerErr, handErr); err != nil {
			return 0, err
		}
	}
	one := func(i int) error {
		if len(turns[i]) > 1 {
			return batchCycle(s.ctx, producers[i%workers], hands[i%workers], ordinary(i).tenant, turns[i])
		}
		return cycle(s.ctx, producers[i%workers], hands[i%workers], ordinary(i).tenant, turns[i][0])
	}
	if parroted {
		if err := one(0); err != nil { // it teaches the parrot
			return 0, err
		}
	}
	return timed(func() error { return share(workers, len(turns), one) })
}

// beanstalkCycles has each client put, reserve and delete in one tenant's tube.
func (b *bench) beanstalkCycles(turns [][][]byte) (time.Duration, error) {
	binlog := b.scratchName()
	if err := os.Mkdir(binlog, 0o700); err != nil {
		return 0, err
	}
	// -f0 flushes every write. -V prints the port, and nothing for a job.
	address, stop, err := listening(b.command("beanstalkd", "-V", "-l", "127.0.0.1", "-p", "0", "-b", binlog, "-f0"))
	if err != nil {
		return 0, err
	}
	defer stop()
	var pipelines [workers]*pipeline
	for i := range pipelines {
		conn, err := dialBeanstalkd(address)
		if err != nil {
			return 0, err
		}
		defer func() { _ = conn.Close() }()
		if pipelines[i], err = newPipeline(conn, ordinary(i).tenant); err != nil {
			return 0, err
		}
	}
	return timed(func() error {
		return share(workers, len(turns), func(i int) error { return pipelines[i%workers].cycle(turns[i]) })
	})
}

// dialBeanstalkd allows for beanstalkd naming its port just before it listens there.
func dialBeanstalkd(address string) (net.Conn, error) {
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if !errors.Is(err, syscall.ECONNREFUSED) || time.Now().After(deadline) {
			return conn, err
		}
	}
}
