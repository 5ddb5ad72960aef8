-- Whether a name starts with one of the prefixes. Nil stands for a list that allows every name.
return function(name, prefixes)
  for _, prefix in ipairs(prefixes or {}) do
    if string.sub(name, 1, #prefix) == prefix then
      return true
    end
  end
  return not prefixes
end
