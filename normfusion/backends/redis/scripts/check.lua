#!lua flags=no-writes
-- Whether a commit may go ahead. KEYS[1] is the partition's position, and ARGV[1] what the caller last saw there.
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then
  return false
end

-- The rest are each command's key and name. Redis does not roll back a transaction in which one of them fails.
local TYPES = {
  HSET = 'hash', HDEL = 'hash', HINCRBY = 'hash', SADD = 'set', SREM = 'set', ZADD = 'zset', ZREM = 'zset',
  APPEND = 'string', SETRANGE = 'string',
}
local EXAMPLES = {APPEND = {'0'}, SET = {'0'}, MSET = {'0'}, DEL = {}, UNLINK = {}}
for at = 2, #KEYS do
  local key, name = KEYS[at], ARGV[at]
  if not redis.acl_check_cmd(name, key, unpack(EXAMPLES[name] or {'0', '0'})) then
    return redis.error_reply('NOPERM this user may not ' .. name .. ' ' .. key)
  end
  local found = redis.call('TYPE', key).ok
  if TYPES[name] and found ~= 'none' and found ~= TYPES[name] then
    return redis.error_reply('WRONGTYPE ' .. key .. ' holds a ' .. found .. ': delete it')
  end
end
return true
