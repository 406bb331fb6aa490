#!lua
-- Takes the population ARGV[1] out of the set KEYS[1] if it has no frames left. KEYS[2] is the set of its frames.
if redis.call('EXISTS', KEYS[2]) == 0 then
  redis.call('SREM', KEYS[1], ARGV[1])
end
