#!lua
-- Runs the command ARGV[1] on each key, with its equal share of the other arguments. Gives the strings that it returns.
local share, found = (#ARGV - 1) / #KEYS, {}
for number, key in ipairs(KEYS) do
  local reply = redis.call(ARGV[1], key, unpack(ARGV, 2 + (number - 1) * share, 1 + number * share))
  if type(reply) == 'string' then
    found[#found + 1] = reply
  elseif type(reply) == 'table' then
    for _, member in ipairs(reply) do
      found[#found + 1] = member
    end
  end
end
return found
