/* Compiles and runs a script with Lua 5.4. */
#define luai_makeseed(L) 1
#define LUA_CORE
#define LUA_LIB
#include "lprefix.h"

#include "lapi.c"
#include "lauxlib.c"
#include "lbaselib.c"
#include "lcode.c"
#include "lcorolib.c"
#include "lctype.c"
#include "ldebug.c"
#include "ldo.c"
#include "ldump.c"
#include "lfunc.c"
#include "lgc.c"
#include "llex.c"
#include "lmem.c"
#include "lobject.c"
#include "lopcodes.c"
#include "lparser.c"
#include "lstate.c"
#include "lstring.c"
#include "lstrlib.c"
#include "ltable.c"
#include "ltablib.c"
#include "ltm.c"
#include "lundump.c"
#include "lutf8lib.c"
#include "lvm.c"
#include "lzio.c"

static const char script[] =
    "local Account = {}; Account.__index = Account\n"
    "function Account.new(name, ...) return setmetatable({name = name, items = {...}}, Account) end\n"
    "function Account:total() local sum = 0 for _, it in ipairs(self.items) do sum = sum + it end return sum end\n"
    "local all = {}\n"
    "for i = 1, 9 do all[#all + 1] = Account.new(('n%03d'):format(i * 37 % 11), i, i / 4, i << 3) end\n"
    "table.sort(all, function(a, b) return a.name .. a:total() < b.name .. b:total() end)\n"
    "local words = {}\n"
    "for word, n in ('one=1, two=22, three=333'):gmatch('(%a+)=(%d+)') do words[word:upper()] = n:rep(3, '-') end\n"
    "local text = ('hello big world'):gsub('(%w)(%w*)', function(a, b) return b:reverse() .. a end)\n"
    "local next_square = coroutine.wrap(function(n) repeat n = coroutine.yield({n * n}) until not n end)\n"
    "local i = 0\n"
    "while true do i = i + 1; if i > 3 then goto done elseif i == 2 then next_square(i) else next_square(-i) end end\n"
    "::done::\n"
    "local ok, why = pcall(function() return all.missing.field end)\n"
    "local copy = load(string.dump(function(x, y) local z <const> = 'constant' return x and y or z end))\n"
    "local a, b = string.unpack('<i2s1', string.pack('<i2s1', 513, utf8.char(228, 8364)))\n"
    "collectgarbage()\n"
    "assert(not ok and copy() == 'constant' and a == 513 and table.concat({text, why, b}, ' '))\n";

int main(void) {
  lua_State *L = luaL_newstate();
  luaL_requiref(L, "_G", luaopen_base, 1);
  luaL_requiref(L, "coroutine", luaopen_coroutine, 1);
  luaL_requiref(L, "string", luaopen_string, 1);
  luaL_requiref(L, "table", luaopen_table, 1);
  luaL_requiref(L, "utf8", luaopen_utf8, 1);
  int status = luaL_loadbuffer(L, script, sizeof script - 1, "=script") || lua_pcall(L, 0, 0, 0);
  lua_close(L);
  return status;
}
