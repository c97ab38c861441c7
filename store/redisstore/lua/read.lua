-- Return the milliseconds that the record has left, a space, and the record.
local held = redis.call('GET', KEYS[1])
return held and redis.call('PTTL', KEYS[1]) .. ' ' .. held
