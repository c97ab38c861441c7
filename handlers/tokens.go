package handlers

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/gen"
)

const tokenLife = time.Hour

func (s *server) CreateToken(ctx context.Context, req gen.CreateTokenRequestObject) (gen.CreateTokenResponseObject, error) {
	who, ok := testUsers[req.Body.Token]
	if !ok {
		return nil, unauthenticated("The token is not a user's lasting token")
	}
	token, now := "rstr_temp_"+rand.Text(), time.Now()
	err := s.ledger.Write(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM tokens WHERE expires <= ?`, now.UnixMilli()); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO tokens (hash, organisation, user, expires) VALUES (?, ?, ?, ?)`,
			hashOf(token), who.organisation, who.user, now.Add(tokenLife).UnixMilli())
		return err
	})
	return gen.CreateToken200JSONResponse{AccessToken: token, ExpiresIn: int(tokenLife.Seconds())}, err
}

// holderOf returns the user whose bearer token this is, if it is valid.
func (s *server) holderOf(ctx context.Context, token string) (who caller, ok bool, err error) {
	if who, ok = testUsers[token]; ok {
		return who, true, nil
	}
	err = s.ledger.Reader.QueryRowContext(ctx, `SELECT organisation, user FROM tokens WHERE hash = ? AND expires > ?`,
		hashOf(token), time.Now().UnixMilli()).Scan(&who.organisation, &who.user)
	if errors.Is(err, sql.ErrNoRows) {
		return caller{}, false, nil
	}
	return who, err == nil, err
}

// hashOf is all that the ledger keeps of a token.
func hashOf(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}
