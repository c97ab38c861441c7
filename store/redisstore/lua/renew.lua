-- Replace the owner's own running record, or one that Redis has lost.
if not held or held:sub(1, 10) == record:sub(1, 10) then
  return put()
end
return 0
