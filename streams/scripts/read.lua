-- One reply for each command. HMGET gives the fields that exist, each followed by its value.
-- GREATEST takes pairs of a prefix and a count, and gives that many of the greatest members with each prefix.
local replies = {}
for _, command in ipairs(commands) do
  local values, found = arguments(command), {}
  if command.name == 'HMGET' then
    local stored = redis.call('HMGET', command.key, unpack(values))
    for at = 1, #values do
      if stored[at] then
        found[#found + 1] = values[at]
        found[#found + 1] = stored[at]
      end
    end
  else
    for at = 1, #values, 2 do
      local low, high = '[' .. values[at], '(' .. values[at] .. '\255'
      for _, member in ipairs(redis.call('ZREVRANGEBYLEX', command.key, high, low, 'LIMIT', '0', values[at + 1])) do
        found[#found + 1] = member
      end
    end
  end
  replies[#replies + 1] = found
end
return replies
