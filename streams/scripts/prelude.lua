-- KEYS[1] is the partition's cursor, and ARGV[1] the position that the caller last saw there.
if (redis.call('HGET', KEYS[1], 'position') or '') ~= ARGV[1] then
  return false
end

-- The rest of ARGV is commands, four values each: the name, the key's place in KEYS (0 for none), and the arguments,
-- as a layout for struct.unpack and their bytes end to end. That is far cheaper than a value for each argument.
local commands = {}
for at = 2, #ARGV, 4 do
  commands[#commands + 1] = {name = ARGV[at], key = KEYS[tonumber(ARGV[at + 1])], layout = ARGV[at + 2], bytes = ARGV[at + 3]}
end

local function arguments(command)
  local values = {struct.unpack(command.layout, command.bytes)}
  values[#values] = nil -- where unpacking stopped
  return values
end
