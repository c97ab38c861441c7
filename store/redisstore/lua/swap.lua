-- Replace exactly the record that the caller saw.
if held == ARGV[3] then
  return put()
end
return 0
