package redisstore

import (
	_ "embed" // for the scripts

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed lua/put.lua
	putLua string
	//go:embed lua/swap.lua
	swapLua string
	//go:embed lua/renew.lua
	renewLua string
	//go:embed lua/settle.lua
	settleLua string
	//go:embed lua/read.lua
	readLua string

	swapScript   = newScript(putLua + swapLua)
	renewScript  = newScript(putLua + renewLua)
	settleScript = newScript(putLua + settleLua)
	readScript   = newScript(readLua)

	scripts = []*script{swapScript, renewScript, settleScript, readScript}
)

// A script is Lua that works on one key.
type script struct {
	source           string
	byHash, bySource []any // the start of a command that runs it
}

func newScript(source string) *script {
	return &script{source, []any{"evalsha", redis.NewScript(source).Hash(), 1}, []any{"eval", source, 1}}
}
