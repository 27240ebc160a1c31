return function(folder)
  return {
    env = { HASH_KEY = "a key" },
    check = function(_, assert)
      assert.matches(
        "^order_id,day,total,email\n1,2024%-01%-31,59.97,%x+\n2,2024%-02%-01,5.00,",
        folder:read "orders.csv"
      )
    end,
  }
end
