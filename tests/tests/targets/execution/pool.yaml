constants:
  - { id: 0, value: '<2 x i64> <i64 -81985529216486896, i64 77>', alignment: 16 }
  - { id: 1, value: 'double -2.5', alignment: 8 }
  - { id: 2, value: '<4 x i32> <i32 1, i32 2, i32 0, i32 0>', alignment: 16 }
