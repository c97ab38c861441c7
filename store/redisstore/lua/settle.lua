-- Replace the owner's own record, or take a key that is free.
if not held or held:sub(3, 10) == record:sub(3, 10) or held:sub(1, 2) == '\1f' then
  return put()
end
return 0
