package supervisor

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// A Door is a pool hand's way to its supervisor: the folder that [DoorVariable] names.
type Door string

// Call is [Hand.Call], made by the supervisor.
func (d Door) Call(_ context.Context, call Call, content io.Reader) (answer Answer, err error) {
	knock, err := os.OpenFile(filepath.Join(string(d), knockFile), os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return answer, fault.Errorf(fault.NotActionable, "no run is listening at $%s: %v", DoorVariable, err).
			WithHint("The run has ended, or its folder was removed.")
	}
	defer knock.Close()
	dir, err := os.MkdirTemp(string(d), "")
	if err != nil {
		return answer, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	bell, err := makeFIFO(filepath.Join(dir, bellFile))
	if err != nil {
		return answer, err
	}
	defer bell.Close()
	if err := writeCall(filepath.Join(dir, callFile), call, content); err != nil {
		return answer, err
	}
	if _, err := knock.WriteString(filepath.Base(dir) + "\n"); err != nil {
		return answer, err
	}
	// This has no time limit: if the supervisor goes, so does every process of the hand.
	if _, err := bell.Read(make([]byte, 1)); err != nil {
		return answer, err
	}
	data, err := os.ReadFile(filepath.Join(dir, answerFile))
	if err == nil {
		err = json.Unmarshal(data, &answer)
	}
	if answer.Error != nil {
		return answer, answer.Error
	}
	return answer, err
}

func writeCall(path string, call Call, content io.Reader) error {
	line, err := json.Marshal(call)
	if err != nil {
		return fault.Errorf(fault.OutOfRange, "the text is not UTF-8")
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.Write(append(line, '\n'))
	if err == nil && content != nil {
		_, err = io.Copy(file, io.LimitReader(content, record.MaxEvidence+1))
	}
	return errors.Join(err, file.Close())
}
