package main

import (
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/beanstalkd/go-beanstalk"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
)

func serverRow(b *bench) error {
	if err := need("beanstalkd"); err != nil {
		return err
	}
	empty, err := b.create(b.scratchName(), "")
	if err != nil {
		return err
	}
	signed, err := empty.signAll(0, b.scaled(10_000), ordinary)
	if err != nil {
		return err
	}
	took, err := interleave(3,
		func() (time.Duration, error) { return irindCycles(empty, signed, false) },
		func() (time.Duration, error) { return b.beanstalkCycles(signed) },
		func() (time.Duration, error) { return irindCycles(empty, signed, true) })
	if err != nil {
		return err
	}
	beanstalkd := rate(len(signed), took[1].median())
	b.versus("irind, 16 clients, cycles", rate(len(signed), took[0].median()), "beanstalkd", beanstalkd, atLeast(2))
	b.floor("HTTP and the clients", rate(len(signed), took[2].median()), beanstalkd)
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
func irindCycles(empty *site, signed [][]byte, parroted bool) (time.Duration, error) {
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
		if url, stop, err = s.parrot(url); err != nil {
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
		return cycle(s.ctx, producers[i%workers], hands[i%workers], ordinary(i).tenant, signed[i])
	}
	if parroted {
		if err := one(0); err != nil { // it teaches the parrot
			return 0, err
		}
	}
	return timed(func() error { return share(workers, len(signed), one) })
}

// beanstalkCycles has each client put, reserve and delete in one tenant's tube.
func (b *bench) beanstalkCycles(jobs [][]byte) (time.Duration, error) {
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
	var conns [workers]*beanstalk.Conn
	for i := range conns {
		conn, err := dialBeanstalkd(address)
		if err != nil {
			return 0, err
		}
		defer func() { _ = conn.Close() }()
		tube := ordinary(i).tenant
		conn.Tube, conn.TubeSet = *beanstalk.NewTube(conn, tube), *beanstalk.NewTubeSet(conn, tube)
		conns[i] = conn
	}
	return timed(func() error {
		return share(workers, len(jobs), func(i int) error {
			conn := conns[i%workers]
			if _, err := conn.Put(jobs[i], 0, 0, 5*time.Minute); err != nil {
				return err
			}
			id, _, err := conn.Reserve(0)
			if err != nil {
				return err
			}
			return conn.Delete(id)
		})
	})
}

// dialBeanstalkd allows for beanstalkd naming its port just before it listens there.
func dialBeanstalkd(address string) (*beanstalk.Conn, error) {
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		conn, err := beanstalk.Dial("tcp", address)
		if !errors.Is(err, syscall.ECONNREFUSED) || time.Now().After(deadline) {
			return conn, err
		}
	}
}
