-- Redis does not roll back a script that fails halfway, so check everything before the first write.
local TYPES = {HSET = 'hash', SADD = 'set', ZADD = 'zset', ZREM = 'zset', APPEND = 'string', SETRANGE = 'string'}
local EXAMPLES = {APPEND = {'0'}, MSET = {'0'}, DEL = {}}
for _, command in ipairs(commands) do
  local key = command.key or struct.unpack(string.match(command.layout, 'c%d+'), command.bytes)
  if not redis.acl_check_cmd(command.name, key, unpack(EXAMPLES[command.name] or {'0', '0'})) then
    return redis.error_reply('NOPERM this user may not ' .. command.name .. ' ' .. key)
  end
  local found = command.key and redis.call('TYPE', key).ok
  if found and found ~= 'none' and found ~= TYPES[command.name] then
    return redis.error_reply('WRONGTYPE ' .. key .. ' holds a ' .. found .. ': delete it')
  end
end

-- These take their arguments a few at a time, with the key among them if the command has none.
local STRIDES = {APPEND = 2, ZADD = 3}
for _, command in ipairs(commands) do
  local name, key, values = command.name, command.key, arguments(command)
  if name == 'SETRANGE' then
    for at = 1, #values, 2 do
      redis.call(name, key, values[at], values[at + 1])
    end
  elseif key then
    redis.call(name, key, unpack(values))
  else
    local stride = STRIDES[name] or #values
    for at = 1, #values, stride do
      redis.call(name, unpack(values, at, at + stride - 1))
    end
  end
end
return {}
