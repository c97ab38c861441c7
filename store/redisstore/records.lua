-- Carries out a batch of calls, and returns an array with a reply for each. A
-- call that fails gets an error as its reply, and the others go on.
--
-- A call has one of KEYS, and three of ARGV: an op (see call.go), a new record (see
-- record.go), and the life of that in milliseconds. The reply to 'get' is the
-- record and its PTTL, or 0. That to a write is 1, or 0 if it was not allowed.

local HEAD = 42 -- bytes that tell a record from any other
local NO_MARK = '\0\0\0\0\0\0\0\0'
local try, sub = redis.pcall, string.sub

local replies = {}
for i, key in ipairs(KEYS) do
  local op, record, life = ARGV[3*i-2], ARGV[3*i-1], ARGV[3*i]
  local reply

  -- An answer takes the place of its own claim with one command, if that claim ends when
  -- the answer is to: it has the same expiry, and a lease mark above zero. Otherwise what
  -- was there is put back, before anyone can look.
  if op == 'settle' and sub(record, 2, 2) == 'd' then
    local held = try('SET', key, record, 'XX', 'KEEPTTL', 'GET')
    if type(held) == 'string' then
      if sub(held, 2, 34) == 'r' .. sub(record, 3, 34) and sub(held, 35, HEAD) ~= NO_MARK then
        reply = 1
      else
        redis.call('SET', key, held, 'KEEPTTL')
      end
    end
  end

  if not reply then
    local held, allowed = try('GET', key)
    if type(held) == 'table' then
      reply = held
    elseif op == 'get' then
      reply = held and {held, redis.call('PTTL', key)}
    elseif op == 'settle' then -- the owner's own record, or a key that is free
      allowed = not held or sub(held, 3, 10) == sub(record, 3, 10) or sub(held, 1, 2) == '\1f'
    elseif op == 'renew' then -- the owner's running record, or one that Redis has lost
      allowed = not held or sub(held, 2, 10) == sub(record, 2, 10)
    else -- the very record that the caller saw
      allowed = held and sub(held, 1, HEAD) == op
    end
    if allowed then
      reply = try('SET', key, record, 'PX', life)
      if reply.err then
        -- A full Redis lets a script finish once it has made a write that takes no
        -- memory. Attempts under way must be able to renew and save even then.
        try('PEXPIRE', key, life)
        reply = try('SET', key, record, 'PX', life)
      end
      reply = reply.err and reply or 1
    end
    if type(reply) == 'table' and reply.err and reply.err:find('READONLY') then
      return reply -- as the script's own error, on which the client looks for the new master
    end
  end
  replies[i] = reply or 0
end
return replies
