package history

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"

	"github.com/mattn/go-sqlite3"
)

// FileName is the history's name under StateSaveLocation.
const FileName = "fabric-history.db"

const (
	applicationID = 0x73666868 // "sfhh"
	formatVersion = 1
)

// The columns beside the record are those that searches and sums need.
var schema = fmt.Sprintf(`
CREATE TABLE starts (
	seq INTEGER PRIMARY KEY, job INTEGER, array_job INTEGER, array_task INTEGER,
	started INTEGER, level INTEGER, nodes INTEGER,
	gbps REAL, asked_gbps REAL, shortfall_gbps REAL, shadow_gbps REAL, record TEXT);
CREATE INDEX by_job ON starts (job);
CREATE INDEX by_task ON starts (array_job, array_task) WHERE array_job > 0;
PRAGMA application_id = %d;
PRAGMA user_version = %d;`, applicationID, formatVersion)

// errEmpty is the error of a file in which nothing has been written yet.
var errEmpty = fmt.Errorf("it is empty: %w", os.ErrNotExist)

// open uses the rollback journal, because WAL is not safe on NFS. Readers open it
// for writing too, so that they can undo what a killed slurmctld left half done.
func open(path string) (*sql.DB, error) {
	address := url.URL{Scheme: "file", Opaque: (&url.URL{Path: path}).EscapedPath()}
	return sql.Open("sqlite3", address.String()+"?_busy_timeout=5000&_txlock=immediate&mode=rw")
}

func checkFormat(db interface {
	QueryRow(string, ...any) *sql.Row
}) error {
	var id, version int
	err := db.QueryRow("SELECT * FROM pragma_application_id, pragma_user_version").Scan(&id, &version)
	switch {
	case err != nil:
		return err
	case id == 0 && version == 0:
		return errEmpty
	case id != applicationID:
		return errors.New("it is not a history of sfabric; move it away")
	case version != formatVersion:
		return fmt.Errorf("it has format %d and this sfabric knows %d; upgrade sfabric", version, formatVersion)
	}
	return nil
}

// Append adds records and drops all but the newest keep. A corrupt file is
// renamed, so that the next call starts a new one.
func Append(path string, records []Record, keep int) error {
	err := appendTo(path, records, keep)
	if e, ok := errors.AsType[sqlite3.Error](err); ok && (e.Code == sqlite3.ErrCorrupt || e.Code == sqlite3.ErrNotADB) {
		err = errors.Join(fmt.Errorf("%w; it is kept as %s.corrupt", err, FileName), os.Rename(path, path+".corrupt"))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// appendTo opens the file each time: the other controller may have written it since.
func appendTo(path string, records []Record, keep int) (err error) {
	// It holds other people's jobs, and SQLite gives the journal the same mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	db, err := open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	if err := insert(tx, records, keep); err != nil {
		_ = tx.Rollback() // SQLite has already done so after some errors
		return err
	}
	return tx.Commit()
}

func insert(tx *sql.Tx, records []Record, keep int) error {
	err := checkFormat(tx)
	if errors.Is(err, errEmpty) {
		_, err = tx.Exec(schema)
	}
	if err != nil {
		return err
	}
	add, err := tx.Prepare("INSERT INTO starts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
	if err != nil {
		return err
	}
	for _, r := range records {
		text, err := json.Marshal(r)
		if err != nil {
			return err
		}
		var gbps, shadowGbps any
		if r.Chosen != nil {
			gbps = r.Chosen.Gbps
		}
		if r.Shadow != nil {
			shadowGbps = r.Shadow.Gbps
		}
		if _, err := add.Exec(r.Job, r.ArrayJob, r.ArrayTask, r.Started.Unix(), r.Level, r.NodeCount,
			gbps, r.AskedGbps, r.ShortfallGbps, shadowGbps, string(text)); err != nil {
			return err
		}
	}
	_, err = tx.Exec("DELETE FROM starts WHERE seq <= (SELECT max(seq) FROM starts) - ?", keep)
	return err
}
