-- KEYS[1] is the partition's position, and ARGV[1] what the caller last saw there.
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then
  return false
end

-- The rest of ARGV is commands, four values each: the name, the key's place in KEYS (0 if the arguments hold the keys),
-- and the arguments, as a layout for struct.unpack and their bytes end to end. That is far cheaper than a value each.
local commands = {}
for at = 2, #ARGV, 4 do
  local key = KEYS[tonumber(ARGV[at + 1])]
  commands[#commands + 1] = {name = ARGV[at], key = key, layout = ARGV[at + 2], bytes = ARGV[at + 3]}
end

local function arguments(command)
  local values = {struct.unpack(command.layout, command.bytes)}
  values[#values] = nil -- where unpacking stopped
  return values
end
