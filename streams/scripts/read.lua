-- One list for each command. HMGET is Redis's own. GETRANGE takes any number of ranges.
-- GREATEST takes pairs of a prefix and a count, and gives that many of a sorted set's greatest members with each prefix.
local replies = {}
for number, command in ipairs(commands) do
  local key, values, found = command.key, arguments(command), {}
  if command.name == 'HMGET' then
    found = redis.call('HMGET', key, unpack(values))
  elseif command.name == 'GETRANGE' then
    for at = 1, #values, 2 do
      found[#found + 1] = redis.call('GETRANGE', key, values[at], values[at + 1])
    end
  else
    for at = 1, #values, 2 do
      local low, high = '[' .. values[at], '(' .. values[at] .. '\255'
      for _, member in ipairs(redis.call('ZREVRANGEBYLEX', key, high, low, 'LIMIT', '0', values[at + 1])) do
        found[#found + 1] = member
      end
    end
  end
  replies[number] = found
end
return replies
