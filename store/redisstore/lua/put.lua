-- The start of every script that writes. ARGV[1] is the new record, and ARGV[2]
-- its life in milliseconds. A record opens with its version (1 byte), its state
-- (1 byte) and its owner (8 bytes).
local held, record = redis.call('GET', KEYS[1]), ARGV[1]

local function put()
  if redis.pcall('SET', KEYS[1], record, 'PX', ARGV[2]).err then
    -- A full Redis lets a script finish once it has made a write that takes no
    -- memory. Attempts under way must be able to renew and save even then.
    redis.call('PEXPIRE', KEYS[1], ARGV[2])
    redis.call('SET', KEYS[1], record, 'PX', ARGV[2])
  end
  return 1
end
