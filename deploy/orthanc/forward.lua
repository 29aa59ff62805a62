-- Send mammoqc everything that arrives, but for its own results.
function OnStoredInstance(instanceId, tags, metadata, origin)
  if origin['RemoteAet'] ~= 'MAMMOQC' then
    SendToModality(instanceId, 'mammoqc')
  end
end
