/** Everyday words, each of which is one token to the usual tokenizers. */
export const COMMON_WORDS: readonly string[] = `
able about above across act action add after again against age ago air all allow almost alone along
already also always among amount and animal another answer any appear apple area arm around art ask
away baby back bad bag ball bank bar base be bear beat bed before begin behind believe bell best
better between big bill bird bit black block blood blue board boat body book born both bottom box boy
brain branch bread break bridge bright bring brother brown build burn business but buy call camp can
capital car card care carry case cat catch cause cell center chair chance change charge check child
choose church circle city claim class clean clear clock close cloud coast coffee cold college color
come common company control cook cool copy corner cost could count country course court cover create
cross crowd cup current cut dance dark data date day deal decide deep degree design desk detail
develop dinner direct doctor dog door double down draw dream dress drink drive drop dry during each
early earth east easy eat edge effect egg eight either else end energy enjoy enough enter equal even
event ever every example eye face fact fair fall family far farm fast father feel few field figure
fill film final find fine finish fire first fish five flat floor flow flower fly follow food foot
force forest form forward four free fresh friend from front fruit full future game garden gas general
get gift girl give glass goal gold good grass great green ground group grow guess hair half hall hand
happy hard hat have head health hear heart heat heavy help here high hill history hold home hope
horse hot hotel hour house huge human ice idea image inside iron island issue item job join jump just
keep key kind king kitchen know lake land language large last late laugh law lead learn leave left
leg less letter level life lift light like line list listen little live local long look lose lot love
low machine main make many map mark market match matter may mean measure meet member memory metal
middle might milk mind minute miss model moment money month moon more morning most mother mountain
mouth move much music must name nation nature near need never new news next nice night nine noise
north note nothing notice now number ocean offer office often oil old once only open order other over
own page paint pair paper parent park part party pass past path pay peace people perhaps period
person phone pick picture piece place plan plant play please point pool poor power present press
price print problem process public pull push put question quick quiet race radio rain raise range
rather reach read ready real reason record red region report rest result return rich ride right ring
rise river road rock role room root round rule run safe salt same sand save say scale school science
score sea search season seat second see seed sell send sense serve set seven shape share ship shop
short should show side sign silver simple since single sister sit six size skill skin sky sleep slow
small smile snow soft some song soon sort sound source south space speak special speed spend sport
spring square stage stand star start state station stay steel step still stone stop store story
street strong student study style sugar summer sun support sure system table take talk tall task tea
teach team tell ten term test than thank that then there thing think third this three through time
today together tool top total touch town track trade train travel tree trip true trust try turn two
type under unit until use value very view village visit voice wait walk wall want warm watch water
wave way wear weather week weight well west wheel when where while white whole wide wild will win
wind window winter wish with wood word work world write yard year yellow young
`
  .trim()
  .split(/\s+/);
