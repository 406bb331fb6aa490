-- Redis does not roll back a script that fails halfway, so check everything before the first write.
local TYPES = {HSET = 'hash', HDEL = 'hash', SADD = 'set', ZADD = 'zset', ZREM = 'zset'}
for _, command in ipairs(commands) do
  local first = command.key or struct.unpack(string.match(command.layout, 'c%d+'), command.bytes)
  if not redis.acl_check_cmd(command.name, first, '0', first, '0') then
    return redis.error_reply('NOPERM this user may not ' .. command.name .. ' ' .. first)
  end
  local found = command.key and redis.call('TYPE', command.key).ok
  if found and found ~= 'none' and found ~= TYPES[command.name] then
    return redis.error_reply('WRONGTYPE ' .. command.key .. ' holds a ' .. found .. ': delete it')
  end
end

for _, command in ipairs(commands) do
  if command.key then
    redis.call(command.name, command.key, unpack(arguments(command)))
  else
    redis.call(command.name, unpack(arguments(command)))
  end
end
return {}
